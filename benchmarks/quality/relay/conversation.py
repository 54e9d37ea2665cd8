"""One conversation's folder. `reply.py` and `claim.py` work on the same files from the other side."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.support.dialects import ANSWER_TOOLS, Anthropic, text_of

_PART_CHARS = 85_000  # with a viewer's line numbers, under 100,000
_MARGIN_CHARS = 8
_HOW = """\
You are the model in the conversation below. Follow its system prompt and its user message, using only this text and
the tools that it lists. Read no other file, run nothing else, and do not search the machine or the web.

Speak only through this command, with one JSON object on stdin. To call tools, as many as you like at once:

{reply} <<'END'
{{"calls": [{{"tool": "NAME", "input": {{...}}}}]}}
END

It waits, and prints their results. To call the `answer` tool, which ends the conversation:

{reply} <<'END'
{{"answer": {{...}}}}
END

When it prints "done", stop."""


def install(script: str, path: Path) -> None:
    """A copy, so that the command's path leads nowhere near the labels."""
    source = Path(__file__).with_name(script).read_text(encoding="utf-8")
    _write(path, f"#!{sys.executable} -I\n{source}", 0o755)


def _write(path: Path, text: str, mode: int = 0o644) -> None:
    """Whole or not at all, as another process is watching."""
    draft = path.with_name(f".{path.name}.new")
    draft.write_text(text, encoding="utf-8", errors="replace")
    draft.chmod(mode)
    draft.replace(path)


@dataclass(frozen=True)
class Conversation:
    folder: Path

    def turns(self) -> dict[str, int]:
        """The turn of each request that it has had."""
        return {path.read_text(): int(path.suffix[1:]) for path in self.folder.glob(".request.*")}

    def answer(self, turn: int) -> Path:
        return self.folder / f"reply-{turn}.json"

    def ask(self, key: str, request: Anthropic) -> None:
        turn = request.turn()
        self.folder.mkdir(exist_ok=True)
        install("reply.py", self.folder / "reply")
        self._write_parts("task", f"{_HOW.format(reply=self.folder / 'reply')}\n\n{_transcript(request)}")
        if turn:
            self._write_parts(f"results-{turn}", _results(request.body["messages"], len(request.body["messages"]) - 1))
        _write(self.folder / f".request.{turn}", key)

    def mark(self, name: str, on: bool = True) -> None:
        path = self.folder / f".{name}"
        path.touch() if on else path.unlink(missing_ok=True)

    def is_marked(self, name: str) -> bool:
        return (self.folder / f".{name}").exists()

    def _write_parts(self, name: str, text: str) -> None:
        parts, size = [[]], 0
        for row in text.split("\n"):
            if size + len(row) > _PART_CHARS and size:
                parts, size = [*parts, []], 0
            parts[-1].append(row)
            size += len(row) + _MARGIN_CHARS
        files = [self.folder / f"{name}{f'.{number + 1}' if number else ''}.txt" for number in range(len(parts))]
        if len(parts) > 1:
            parts[0].insert(0, f"[This goes on in {', '.join(map(str, files[1:]))}. Read every part.]\n")
        for file, rows in zip(files, parts, strict=True):
            _write(file, "\n".join(rows) + "\n")


def _transcript(request: Anthropic) -> str:
    sections = [("SYSTEM PROMPT", request.system())]
    for tool in request.body["tools"]:
        title = "ANSWER SCHEMA" if tool["name"] in ANSWER_TOOLS else f"TOOL {tool['name']}"
        sections.append((title, f"{tool['description']}\n{json.dumps(tool['input_schema'])}"))
    messages = request.body["messages"]
    for at, message in enumerate(messages):
        if message["role"] == "assistant":
            calls = [{"tool": call["name"], "input": call["input"]} for call in _calls(message)]
            sections.append(("YOU CALLED", json.dumps({"calls": calls}, ensure_ascii=False)))
        else:
            sections.append(("RESULTS", _results(messages, at)) if at else ("USER MESSAGE", request.prompt()))
    return "\n\n".join(f"======== {title}\n{text}" for title, text in sections)


def _calls(message: dict) -> list[dict]:
    return [block for block in message["content"] if block["type"] == "tool_use"]


def _results(messages: list[dict], at: int) -> str:
    results = {block["tool_use_id"]: block for block in messages[at]["content"] if block["type"] == "tool_result"}
    told = ((call, text_of(results[call["id"]]["content"])) for call in _calls(messages[at - 1]))
    return "\n\n".join(f"---- {c['name']} {json.dumps(c['input'], ensure_ascii=False)}\n{text}" for c, text in told)
