"""One file's change, and how a model is shown it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

from review_lsp.core.text import Lines, comparable, is_lossy
from review_lsp.git.snapshot import Change, Hunk
from review_lsp.review.view import MOST_LINE_CHARS, Text

CONTEXT_LINES = 3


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

    def rows(self, context: int = CONTEXT_LINES) -> list[str]:
        """Each row is a line number, `+`, `-` or a space, and the line. Removed lines have their old number."""
        rows: list[str] = []
        shown = 0
        for hunk, following in zip_longest(self.hunks, self.hunks[1:]):
            first = max(hunk.new_start - context, shown)
            if first > shown:
                rows.append("...")
            rows += numbered(self.new.lines, first + 1, hunk.new_start)
            rows += numbered(self.old.lines, hunk.old_start + 1, hunk.old_stop, "-")
            rows += numbered(self.new.lines, hunk.new_start + 1, hunk.new_stop, "+")
            shown = min(hunk.new_stop + context, following.new_start if following else len(self.new.raw))
            rows += numbered(self.new.lines, hunk.new_stop + 1, shown)
        return [*rows, "..."] if shown < len(self.new.raw) else rows
