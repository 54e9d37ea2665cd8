"""Tying a model's quote to real text. A quote that is found nowhere has no place."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate

from review_lsp.core.findings import Span
from review_lsp.core.locate import hash_lines
from review_lsp.core.text import column_of, split_rows, squeeze
from review_lsp.git.objects import UnreadableError
from review_lsp.git.snapshot import Hunk
from review_lsp.review.diff import FileDiff
from review_lsp.review.material import Material
from review_lsp.review.view import Text, inside

_GUTTER = re.compile(r"(?:\s*\d+)?([+\- ]|$) ?")
_MOST_MATCHES = 5_000
_MOST_BEFORE = 200


@dataclass(frozen=True, slots=True)
class Anchor:
    span: Span
    occurrence: int  # how many times the same lines stand above it in its file
    columns: tuple[int, int] | None = None  # of the exact quote; None if no fix may replace it


@dataclass(frozen=True, slots=True)
class _Match:
    line: int
    end_line: int
    columns: tuple[int, int]

    def distance(self, line: int) -> int:
        return max(self.line - line, line - self.end_line, 0)


def anchor(material: Material, file: str, line: int, quote: str) -> Anchor | None:
    diff = _diff_named(material, file)
    try:
        text = diff.new if diff else material.view.text(_path_named(material, file))
    except UnreadableError:
        return None
    for needle in _readings(quote):
        kept = min(_matches(text, needle), key=lambda match: match.distance(line), default=None)
        removed = _nearest_removed(diff, needle, line) if diff else None
        if diff and removed:
            distance, match, hunk = removed
            # The same words in the lines that replaced them mean that they were not removed.
            if not kept or (distance < kept.distance(line) and hunk not in diff.touching(kept.line, kept.end_line)):
                return _at_deletion(diff, match, hunk)
        if kept:
            columns = None if text.is_altered(kept.line, kept.end_line) else kept.columns
            span = span_in(text, diff, kept.line, kept.end_line, columns)
            return Anchor(span, occurrence(text, span), columns if needle == squeeze(quote) else None)
    return None


def span_in(text: Text, diff: FileDiff | None, line: int, end_line: int, columns: tuple[int, int] | None) -> Span:
    span = text.span(line, end_line, columns)
    if diff is None:
        return span
    replaced = [old for hunk in diff.touching(line, end_line) for old in diff.old.raw[hunk.old_start : hunk.old_stop]]
    return replace(span, before=tuple(hash_lines(replaced[:_MOST_BEFORE], text.version.lossy)))


def occurrence(text: Text, span: Span) -> int:
    hashes = list(text.version.hashes)
    return hashes[: span.line - 1].count(hashes[span.line - 1]) if hashes else 0


def _path_named(material: Material, file: str) -> str:
    path = inside(file)
    return path if material.view.blob(path) else inside(file.replace("\\", "/"))


def _diff_named(material: Material, file: str) -> FileDiff | None:
    path = file if file in material.diffs else _path_named(material, file)
    renamed = (diff for diff in material.diffs.values() if diff.change.old_path == path)
    return material.diffs.get(path) or (None if material.view.blob(path) else next(renamed, None))


def _readings(quote: str) -> list[str]:
    """The quote as written; then, in case it was copied with the diff's margin, its new and its old lines."""
    readings = [squeeze(quote)]
    rows = [(found[1], row[found.end() :]) for row in split_rows(quote) if (found := _GUTTER.match(row))]
    if len(rows) == len(split_rows(quote)):
        readings += [squeeze("".join(code for mark, code in rows if mark != without)) for without in "-+"]
    return [reading for reading in dict.fromkeys(readings) if reading]


def _matches(text: Text, needle: str) -> Iterator[_Match]:
    inks = squeeze("\0".join(line.replace("\0", "\1") for line in text.lines)).split("\0")
    ink, starts = "".join(inks), [0, *accumulate(map(len, inks))]
    at = -1
    for _ in range(_MOST_MATCHES):
        if (at := ink.find(needle, at + 1)) < 0:
            return
        end = at + len(needle) - 1
        first, last = bisect_right(starts, at) - 1, bisect_right(starts, end) - 1
        columns = (
            column_of(text.lines[first], at - starts[first]),
            column_of(text.lines[last], end - starts[last]) + 1,
        )
        yield _Match(first + 1, last + 1, columns)


def _nearest_removed(diff: FileDiff, needle: str, line: int) -> tuple[int, _Match, Hunk] | None:
    found = [
        # The model may give the old number or the place where the lines would now be.
        (min(match.distance(line), abs(hunk.new_start + 1 - line)), match, hunk)
        for match in _matches(diff.old, needle)
        if not diff.removed.isdisjoint(range(match.line, match.end_line + 1))
        for hunk in diff.hunks
        if hunk.old_start < match.end_line and match.line <= hunk.old_stop and hunk.old_start < hunk.old_stop
    ]
    return min(found, key=lambda each: each[0], default=None)


def _at_deletion(diff: FileDiff, match: _Match, hunk: Hunk) -> Anchor:
    lines = diff.new.raw
    near = (*range(hunk.new_start, min(hunk.new_start + 4, len(lines))), *range(hunk.new_start - 1, -1, -1))
    line = next((index + 1 for index in near if lines[index].strip()), 1)
    lost = diff.old.raw[max(match.line - 1, hunk.old_start) : min(match.end_line, hunk.old_stop)]
    span = replace(
        diff.new.span(line, line),
        quote="\n".join(diff.old.lines[match.line - 1 : match.end_line]),
        removed=True,
        before=tuple(hash_lines(lost[:_MOST_BEFORE], diff.new.version.lossy)),
    )
    return Anchor(span, occurrence(diff.old, diff.old.span(match.line, match.line)))
