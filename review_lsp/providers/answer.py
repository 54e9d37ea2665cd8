"""The answer: the tool that takes it, and its items, read as it is written."""

import json
import re
from collections.abc import Sequence

from review_lsp.core.tools import Json, ToolSpec
from review_lsp.providers.protocol import Answered, Field, Item, Part, Persona

ANSWER = "answer"

_SIGNIFICANT = re.compile(r'["\\{}\[\],]')


def answer_tool(persona: Persona) -> ToolSpec:
    """Our own tool, because a runtime's structured output discards or retries an answer with one flaw."""
    return ToolSpec(ANSWER, "Give your final answer. Call this once, alone, as your last act.", persona.schema)


def system_with_answer_tool(persona: Persona) -> str:
    return f"{persona.system}\n\nAlways give your final answer by calling the `{ANSWER}` tool, never as text."


def parse(text: str) -> Json | str:
    """The JSON object that the text holds, or else the text."""
    value = _value(text.strip().strip("`").removeprefix("json"))  # it may be in a code fence
    return value if isinstance(value, dict) else text


def _value(text: str) -> object:
    try:
        return json.loads(text, strict=False)  # models do write raw line breaks in strings
    except (ValueError, RecursionError):
        return text


class AnswerReader:
    """Reports each top-level string, and each item of one top-level list, as soon as it is whole. In linear time."""

    def __init__(self, streamed: str) -> None:
        self._streamed = streamed
        self._reported: list[object] = []
        self.begin()

    def begin(self) -> None:
        """Start on a new text. Items that an earlier one reported are not reported again."""
        self._earlier = list(self._reported)
        self._count = 0
        self._pieces: list[str] = []
        self._span: list[str] = []  # the text since the last structural mark that matters
        self._depth = 0
        self._in_string = self._escaped = self._in_list = False

    def feed(self, piece: str) -> list[Part]:
        self._pieces.append(piece)
        parts: list[Part] = []
        start = 0
        skip = 0 if self._escaped else -1
        for match in _SIGNIFICANT.finditer(piece):
            mark, at = match[0], match.start()
            if at == skip:
                continue
            if mark == '"':
                self._in_string = not self._in_string
            elif self._in_string:
                skip = at + 1 if mark == "\\" else skip
            elif mark != "\\":
                self._depth += (mark in "{[") - (mark in "}]")
                if self._depth < 2 or (self._depth == 2 and mark != "{"):
                    parts += self._cut("".join(self._span) + piece[start:at], mark)
                    self._span, start = [], at + 1
        self._escaped = skip == len(piece)
        self._span.append(piece[start:])
        return parts

    def finish(self, text: str | None = None) -> list[Item | Answered]:
        """The items not yet reported, then the answer: `text`, or else what was fed."""
        fed = "".join(self._pieces)
        if text is not None and text != fed:
            self.begin()
        answer = parse(fed if text is None else text)
        items = answer.get(self._streamed) if isinstance(answer, dict) else None
        return [*self._fresh(items[self._count :] if isinstance(items, list) else []), Answered(answer)]

    def _cut(self, before: str, mark: str) -> Sequence[Part]:
        """Take a mark at the level of the answer or of its lists. Returns the part that it ends, if any."""
        before = before.strip()
        if self._in_list:
            self._in_list = self._depth == 2
            item = before + mark if self._in_list and mark in "}]" else before
            return self._fresh([_value(item)] if item else [])
        self._in_list = mark == "[" and before.rstrip(": \t\r\n") == f'"{self._streamed}"'
        member = _value(f"{{{before}}}") if mark == "," and self._depth == 1 else None
        members = member.items() if isinstance(member, dict) else ()
        return [Field(name, value) for name, value in members if isinstance(value, str)]

    def _fresh(self, values: list[object]) -> list[Item]:
        self._count += len(values)
        fresh = [value for value in values if value not in self._earlier]
        self._reported += fresh
        return [Item(value) for value in fresh]
