"""One file's change, and how a model is shown it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from review_lsp.core.text import Lines, comparable, is_lossy
from review_lsp.git.snapshot import Change, Hunk
from review_lsp.review.names import function_around
from review_lsp.review.view import MOST_LINE_CHARS, Text

_CONTEXT_LINES = 3
_LONGEST_FUNCTION = 50


def diffable(old: Text, new: Text) -> tuple[bytes, bytes]:
    before, after = ("".join(f"{line}\n" for line in text.raw) for text in (old, new))
    lossy = is_lossy(before) != is_lossy(after)
    if lossy and comparable(before, True) == comparable(after, True):
        lossy = False  # they differ in nothing else, so this is the change
    return comparable(before, lossy), comparable(after, lossy)


def numbered(lines: Lines, first: int, last: int, mark: str = " ") -> Iterator[str]:
    first = max(first, 1)
    return (f"{number}{mark} {line}".rstrip() for number, line in enumerate(lines[first - 1 : last], first))


def named(path: str) -> str:
    return json.dumps(path, ensure_ascii=False)


@dataclass(frozen=True)
class FileDiff:
    change: Change
    old: Text
    new: Text
    hunks: list[Hunk]
    whole_functions: bool = True

    @property
    def path(self) -> str:
        return self.change.path

    @property
    def blobs(self) -> str:
        return " ".join(entry.id if entry else "" for entry in (self.change.old, self.change.new))

    @cached_property
    def added(self) -> set[int]:
        return {index + 1 for hunk in self.hunks for index in range(hunk.new_start, hunk.new_stop)}

    @cached_property
    def removed(self) -> set[int]:
        return {index + 1 for hunk in self.hunks for index in range(hunk.old_start, hunk.old_stop)}

    @property
    def heading(self) -> str:
        change = self.change
        state = "added" if not change.old else "deleted" if not change.new else "modified"
        if change.old_path != change.path:
            state = f"renamed from {named(change.old_path)}"
        return f"{named(self.path)} ({state}, +{len(self.added)} -{len(self.removed)})"

    @property
    def caveat(self) -> str | None:
        line = min((line for line in self.added if len(self.new.raw[line - 1]) > MOST_LINE_CHARS), default=None)
        return f"long lines, from line {line}, were read to {MOST_LINE_CHARS:,} characters" if line else None

    def touching(self, line: int, end_line: int) -> list[Hunk]:
        return [hunk for hunk in self.hunks if hunk.new_start < end_line and line <= hunk.new_stop]

    def old_line(self, line: int) -> int:
        """Where a line of the new side stood, or the start of what it replaced."""
        hunk = next((hunk for hunk in reversed(self.hunks) if hunk.new_start < line), Hunk(0, 0, 0, 0))
        return hunk.old_start + 1 if line <= hunk.new_stop else line + hunk.old_stop - hunk.new_stop

    @cached_property
    def shown(self) -> set[int]:
        """The lines of the new side that a model sees: the change, and the rest of each short function in it."""
        lines = self.new.lines
        shown: set[int] = set()
        for hunk in self.hunks:
            shown.update(range(hunk.new_start + 1 - _CONTEXT_LINES, hunk.new_stop + 1 + _CONTEXT_LINES))
            for line in {hunk.new_start + 1, max(hunk.new_stop, hunk.new_start + 1)} if self.whole_functions else ():
                shown.update(function_around(lines, line, _LONGEST_FUNCTION) or ())
        return {line for line in shown if 1 <= line <= len(lines)}

    def rows(self) -> list[str]:
        """Each row is a line number, `+`, `-` or a space, and the line. Removed lines have their old number."""
        removed_before = {hunk.new_start + 1: hunk for hunk in self.hunks}
        rows: list[str] = []
        last = 0
        for line in sorted(self.shown | removed_before.keys()):
            if line > last + 1:
                rows.append("...")
            if hunk := removed_before.get(line):
                rows += numbered(self.old.lines, hunk.old_start + 1, hunk.old_stop, "-")
            rows += numbered(self.new.lines, line, line, "+" if line in self.added else " ")
            last = line
        return [*rows, "..."] if last < len(self.new.raw) else rows
