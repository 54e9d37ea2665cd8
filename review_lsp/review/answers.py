"""The one answer schema of all agents, and the checking of what they return."""

from functools import cache
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from review_lsp.core.text import one_line, shorten
from review_lsp.core.tools import Json
from review_lsp.review.secrets import mask

MOST_FINDINGS = 100
STREAMED = "findings"

T = TypeVar("T", bound=BaseModel)


class MalformedError(Exception):
    """The message is put to the model when it is asked again."""


def _clean(value: object) -> object:
    """A model may repeat a secret that it has pieced together, and JSON may hold half a character."""
    return mask(value[:50_000].encode(errors="replace").decode()) if isinstance(value, str) else value


Said = Annotated[str, BeforeValidator(_clean)]
Paragraph = Annotated[Said, AfterValidator(lambda text: shorten(text.strip(), 4_000))]
Title = Annotated[Said, AfterValidator(lambda text: shorten(one_line(text), 100))]
Priority = Annotated[int, Field(ge=0, le=3)]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Citation(_Part):
    file: Said
    line: int
    quote: Said


class Candidate(_Part):
    file: Said
    line: int
    end_line: int | None = None
    quote: Said
    priority: Priority
    pre_existing: bool | None = None
    confidence: Annotated[float, Field(ge=0, le=1)]
    title: Annotated[Title, Field(description="100 characters at most")]
    description: Paragraph
    fix: Annotated[Said | None, Field(description="Code that replaces exactly the quote")] = None
    rule: Annotated[Said | None, Field(description="Path of the rule file that is broken")] = None
    same_as: Said | None = None


class Reply(_Part):
    """A validator's fields, which also serve for answers to questions and for summaries."""

    verdict: Literal["confirmed", "refuted", "uncertain"] | None = None
    reasoning: Paragraph | None = None
    evidence: list[Citation] | None = None
    same_as: Said | None = None
    priority: Priority | None = None
    description: Paragraph | None = None
    fix_ok: bool | None = None


def parse(kind: type[T], value: object) -> T:
    if not isinstance(value, dict):
        raise MalformedError("the reply was prose, not an object that follows the schema")
    try:
        return kind.model_validate(value)
    except ValidationError as error:
        faults = (f"`{'.'.join(map(str, each['loc']))}`: {each['msg']}" for each in error.errors()[:4])
        raise MalformedError("; ".join(faults)) from None


def parse_candidate(value: object) -> Candidate:
    candidate = parse(Candidate, value if isinstance(value, dict) else {})
    if not candidate.title:
        raise MalformedError("`title` is empty")
    return candidate


def check_findings(value: Json | str) -> None:
    """The sound items have gone on already. This says whether any is missing or unsound."""
    parse(_Part, value)
    findings = value.get(STREAMED) if isinstance(value, dict) else None
    if not isinstance(findings, list):
        raise MalformedError("`findings` must be a list, empty if there are none")
    if len(findings) > MOST_FINDINGS:
        raise MalformedError(f"`findings` may hold {MOST_FINDINGS} items at most")
    for index, item in enumerate(findings):
        try:
            parse_candidate(item)
        except MalformedError as error:
            raise MalformedError(f"finding {index + 1}: {error}") from None


def parse_prose(value: Json | str) -> Reply:
    reply = parse(Reply, value)
    if not reply.reasoning:
        raise MalformedError("`reasoning` is empty")
    return reply


def parse_judgement(value: Json | str) -> Reply:
    if parse(Reply, value).verdict is None:
        raise MalformedError("`verdict` must be confirmed, refuted or uncertain")
    return parse_prose(value)


@cache
def schema() -> Json:
    """Every field is optional at the top, since each role fills its own."""
    findings = {"type": "array", "items": schema_of(Candidate)}
    return {"type": "object", "properties": {STREAMED: findings, **schema_of(Reply)["properties"]}}


def schema_of(model: type[BaseModel]) -> Json:
    """Pydantic's schema without references or titles, which small servers misread and all requests pay for."""
    whole = model.model_json_schema()

    def plain(node: dict[str, Any]) -> Json:
        if "$ref" in node:
            return plain(whole["$defs"][node["$ref"].rpartition("/")[2]])
        kept = {key: value for key, value in node.items() if key not in ("title", "default", "$defs", "anyOf")}
        if "anyOf" in node:  # always something or null
            kept = plain(node["anyOf"][0]) | kept
            kept["type"] = [kept["type"], "null"]
            if "enum" in kept:
                kept["enum"] = [*kept["enum"], None]
        if "properties" in node:
            kept.pop("description", None)
            kept["properties"] = {name: plain(each) for name, each in node["properties"].items()}
        if "items" in node:
            kept["items"] = plain(node["items"])
        return kept

    return plain(whole)
