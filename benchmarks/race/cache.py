"""Anthropic's prompt cache, counted in characters. A run is too short for an entry to expire."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass

from tests.support.dialects import text_of

MOST_MARKS = 4
_LOOK_BACK = 20
# The Claude runtime sends this as a system block. It is a note for the API, which no model reads.
_BILLING_NOTE = "x-anthropic-billing-header:"


@dataclass(frozen=True)
class Boundary:
    """The end of a block, with everything before it."""

    key: bytes
    size: int
    marked: bool


@dataclass(frozen=True)
class Split:
    """A request's input. `writer` is what the entry that it read was written with."""

    uncached: int
    written: int
    read: int
    writer: object = None


def boundaries(body: dict) -> list[Boundary]:
    digest, size, found = hashlib.sha256(body["model"].encode()), 0, []
    for place, block in _blocks(body):
        text = _text(block)
        digest.update(json.dumps([place, text, block.get("id"), block.get("tool_use_id")]).encode())
        size += len(text)
        found.append(Boundary(digest.digest(), size, bool(block.get("cache_control"))))
    if body.get("cache_control"):
        found[-1] = Boundary(found[-1].key, size, True)
    return found


def _blocks(body: dict) -> Iterator[tuple[object, dict]]:
    def listed(content: str | list | None) -> list[dict]:
        return [{"type": "text", "text": content}] if isinstance(content, str) else content or []

    yield from (("tools", tool) for tool in body.get("tools", ()) if not tool.get("defer_loading"))
    yield from (("system", each) for each in listed(body.get("system")) if not each["text"].startswith(_BILLING_NOTE))
    for message in body["messages"]:
        place = (message["role"], body.get("tool_choice"), body.get("thinking"))
        yield from ((place, block) for block in listed(message["content"]))


def _text(block: dict) -> str:
    match block.get("type"):
        case "text":
            return block["text"]
        case "tool_result":
            return text_of(block.get("content"))
        case "tool_use":
            return block["name"] + json.dumps(block["input"], ensure_ascii=False)
    return json.dumps({key: value for key, value in block.items() if key != "cache_control"}, ensure_ascii=False)


class Cache:
    def __init__(self) -> None:
        self._entries: dict[bytes, tuple[float, object]] = {}

    def read(self, request: list[Boundary], now: float) -> Split:
        marks = [index for index, boundary in enumerate(request) if boundary.marked]
        reached = (boundary for mark in marks for boundary in request[max(mark - _LOOK_BACK, 0) : mark + 1])
        hits = (each for each in reached if each.key in self._entries and self._entries[each.key][0] <= now)
        hit = max(hits, key=lambda each: each.size, default=None)
        read, kept = hit.size if hit else 0, request[marks[-1]].size if marks else 0
        return Split(request[-1].size - kept, kept - read, read, self._entries[hit.key][1] if hit else None)

    def write(self, request: list[Boundary], readable_at: float, writer: object = None) -> None:
        for key in (boundary.key for boundary in request if boundary.marked):
            if key not in self._entries or readable_at < self._entries[key][0]:
                self._entries[key] = (readable_at, writer)
