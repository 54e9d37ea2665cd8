"""review-lsp in the race: the installed command, on a checkout whose uncommitted change is the pull request."""

import json
import re
import shutil
from pathlib import Path

from benchmarks.cases import review_lsp_command
from benchmarks.race import process
from benchmarks.race.record import Candidate, Record
from benchmarks.race.replay import FINDER, VALIDATOR, Part, Replay, answer_tool
from tests.support.model import Answer, Request
from tests.support.reviewer import candidate_of, role_of


class Ours:
    # An editor shows the finding from the first of these lines on.
    validated = re.compile(r"^review-lsp: validator[^:]*: (shown|confirmed): ")

    def __init__(self, provider: str) -> None:
        self.name, self._provider, self._command = f"review-lsp {provider}", provider, review_lsp_command()

    def run(self, record: Record, model: Replay, env: dict[str, str], scratch: Path) -> process.Process:
        shutil.rmtree(record.checkout / ".git" / "review-lsp", ignore_errors=True)
        command = [self._command, "review", "--depth", "standard", "--format", "json", "-v"]
        return process.run(command, record.checkout, env | model.env(self._provider))

    def published(self, stdout: str) -> list[str] | None:
        report = json.loads(stdout or "{}")
        if report.get("outcome") != "complete":
            return None
        return [each["title"] for each in report["findings"] if each["verification"] == "confirmed"]

    def part(self, request: Request, record: Record) -> Part:
        role, schema = role_of(request), answer_tool(request)["input_schema"]
        if role == "validator":
            candidate = next(each for each in record.candidates if each.title == candidate_of(request))
            verdict = {
                "verdict": "confirmed" if candidate.real else "refuted",
                "reasoning": candidate.reasoning,
                "evidence": [record.evidence(candidate)],
            }
            about = f"#{record.candidates.index(candidate) + 1}"
            return Part(VALIDATOR, Answer(_fitted(verdict, schema)), about, [candidate])
        findings = [_finding(candidate) for candidate in record.candidates]
        return Part(FINDER, Answer(_fitted({"findings": findings}, schema)), role)

    def tool_calls(self, lookup: dict, request: Request) -> list[tuple[str, dict]]:
        if lookup["tool"] == "read":
            return [("read", {key: lookup[key] for key in ("path", "first", "last")})]
        places = [{"path": path} for path in lookup["paths"]] or [{}]
        return [("grep", {"pattern": lookup["pattern"], **place}) for place in places]


def _finding(candidate: Candidate) -> dict:
    return {
        "file": candidate.file,
        "line": candidate.line,
        "end_line": candidate.line + candidate.quote.count("\n"),
        "quote": candidate.quote,
        "priority": 1 if candidate.severity == "important" else 2,
        **({"pre_existing": True} if candidate.severity == "pre_existing" else {}),
        "confidence": 0.8,
        "title": candidate.title,
        "description": candidate.description,
    }


def _fitted(value: object, schema: dict) -> object:
    """The fields that the schema has, in its order, as a model would write them."""
    if isinstance(value, list):
        return [_fitted(item, schema["items"]) for item in value]
    if not isinstance(value, dict):
        return value
    names = [name for name in schema["properties"] if name in value or name in schema.get("required", ())]
    return {name: _fitted(value.get(name), schema["properties"][name]) for name in names}
