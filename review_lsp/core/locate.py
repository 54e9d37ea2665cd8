"""Where a reviewed span is now: one diff of line hashes, always from the reviewed version."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import compress, count
from operator import ne
from typing import NamedTuple
from zlib import crc32

from review_lsp.core.findings import Span
from review_lsp.core.text import Lines, comparable, digest, is_lossy

_BLANK = crc32(b"")
# An exact alignment needs a bit for each pair of lines. Past this, lines that occur once split the work.
_MOST_PAIRS = 4_000_000


def hash_lines(lines: Lines, lossy: bool = False) -> list[int]:
    """White space is left out, so that a formatter moves findings and does not outdate them."""
    if not lines:
        return []
    return list(map(crc32, comparable("\n".join(lines), lossy).translate(None, b" \t\f\v").split(b"\n")))


def rehash_lines(lines: Lines, lossy: bool, earlier: Lines, hashes: list[int]) -> list[int]:
    """The same as `hash_lines`, sooner, given the hashes of the text before an edit."""
    most = min(len(lines), len(earlier))
    head = next(compress(count(), map(ne, lines, earlier)), most)
    tail = next(compress(range(most - head), map(ne, reversed(lines), reversed(earlier))), most - head)
    return hashes[:head] + hash_lines(lines[head : len(lines) - tail], lossy) + hashes[len(hashes) - tail :]


@dataclass(frozen=True, slots=True)
class Version:
    """What is kept of a reviewed file. `text` is its masked copy, where the user's file may differ."""

    name: str
    hashes: Sequence[int]
    lossy: bool
    text: str | None = None

    @classmethod
    def of(cls, lines: Lines) -> "Version":
        text = "\n".join(lines)
        return cls(digest(text, len(lines)), hash_lines(lines, is_lossy(text)), is_lossy(text))


class State(StrEnum):
    CURRENT = "current"
    STALE = "stale"
    GONE = "gone"


class Place(NamedTuple):
    state: State
    line: int = 0
    end_line: int = 0


GONE = Place(State.GONE)


class _Kept(NamedTuple):
    """A run of lines that both texts have, by its first index in each."""

    old: int
    new: int
    size: int


class Alignment:
    def __init__(self, reviewed: Sequence[int], present: Sequence[int]) -> None:
        self._old, self._new = list(reviewed), list(present)
        ends = _Kept(len(reviewed), len(present), 0)
        self._kept = [_Kept(0, 0, 0), *_joined(_kept_runs(self._old, self._new, 0, 0)), ends]
        self._starts = [run.old for run in self._kept]

    def locate(self, span: Span) -> Place:
        if not self._old:  # the change deleted or emptied the file
            return GONE if self._new else Place(State.CURRENT, 1, 1)
        first, last = span.line - 1, span.end_line
        found = self._kept_at(first, last)
        if found is None:
            found = self._moved_to(first, last)
        if found is not None:
            place = Place(State.CURRENT, found + 1, found + last - first)
            return GONE if span.removed and self._restored(span, found, found + 1) else place
        start, stop = self._replacement(first, last)
        if span.removed:  # it is only shown beside this line, whose loss does not mend the deletion
            if self._restored(span, start, stop) or not self._new:
                return GONE
            line = min(start + 1, len(self._new))
            return Place(State.STALE, line, line)
        # Nothing stands there now, or only what stood there before the change.
        if set(self._new[start:stop]) <= {_BLANK, *span.before}:
            return GONE
        return Place(State.STALE, start + 1, stop)

    def _run_at(self, index: int) -> int:
        return bisect_right(self._starts, index) - 1

    def _kept_at(self, first: int, last: int) -> int | None:
        run = self._kept[self._run_at(first)]
        if last > run.old + run.size:
            return None
        # A common line that matches with none of its neighbours may well be other code.
        alone = run.size == last - first and max(len(self._old), len(self._new)) > run.size
        return None if alone else run.new + first - run.old

    def _moved_to(self, first: int, last: int) -> int | None:
        """The one place that has these lines. Where they are common, their neighbours decide."""
        if not all(line in self._new_counts for line in self._old[first:last]):
            return None
        for reach in range(4):
            start = max(first - reach, 0)
            lines = self._old[start : last + reach]
            if len(_occurrences(lines, self._old, self._old_counts)) == 1:
                now = _occurrences(lines, self._new, self._new_counts)
                if len(now) < 2:
                    return now[0] + first - start if now else None
        return None

    def _replacement(self, first: int, last: int) -> tuple[int, int]:
        return self._project(first)[0], self._project(last - 1)[1]

    def _project(self, index: int) -> tuple[int, int]:
        at = self._run_at(index)
        run, following = self._kept[at], self._kept[at + 1]
        if index < run.old + run.size:
            return run.new + index - run.old, run.new + index - run.old + 1
        start, old_start = run.new + run.size, run.old + run.size
        if following.old - old_start == following.new - start:  # rewritten line for line
            return start + index - old_start, start + index - old_start + 1
        return start, following.new

    def _restored(self, span: Span, start: int, stop: int) -> bool:
        def times(lines: list[int], first: int, last: int) -> int:
            near = lines[max(first - len(span.before), 0) : last + len(span.before)]
            return len(_occurrences(list(span.before), near, Counter(near)))

        return bool(span.before) and times(self._new, start, stop) > times(self._old, span.line - 1, span.line)

    @cached_property
    def _old_counts(self) -> Counter[int]:
        return Counter(self._old)

    @cached_property
    def _new_counts(self) -> Counter[int]:
        return Counter(self._new)


def _occurrences(lines: list[int], within: list[int], counts: Counter[int]) -> list[int]:
    """The first two places where `lines` stand."""
    offset = min(range(len(lines)), key=lambda index: counts[lines[index]])
    found, at = [], -1
    for _ in range(counts[lines[offset]]):
        at = within.index(lines[offset], at + 1)
        if at >= offset and within[at - offset : at - offset + len(lines)] == lines:
            found.append(at - offset)
            if len(found) == 2:
                break
    return found


def _kept_runs(old: list[int], new: list[int], old_at: int, new_at: int) -> Iterator[_Kept]:
    if old == new:
        yield _Kept(old_at, new_at, len(old))
        return
    if len(old) * len(new) > _MOST_PAIRS and (pivot := _pivot(old, new)):
        left, right = pivot
        yield from _kept_runs(old[:left], new[:right], old_at, new_at)
        yield from _kept_runs(old[left:], new[right:], old_at + left, new_at + right)
        return
    from rapidfuzz.distance import Indel, Levenshtein

    # Levenshtein aligns slightly worse, but in linear space.
    metric = Indel if len(old) * len(new) < 100 * _MOST_PAIRS else Levenshtein
    for block in metric.editops(old, new).as_matching_blocks():
        yield _Kept(old_at + block.a, new_at + block.b, block.size)


def _pivot(old: list[int], new: list[int]) -> tuple[int, int] | None:
    """A line near the middle that each text has once, with the same neighbours."""
    middle = len(old) // 2
    near = old[max(middle - 50, 0) : middle + 50]  # most common lines show here, which spares counting the whole
    for left in range(middle, min(middle + 12, len(old) - 1)):
        if left and all(lines.count(old[left]) == 1 for lines in (near, new, old)):
            right = new.index(old[left])
            # A pivot far from where the lengths put it has been moved, and would misalign the rest.
            in_place = abs(right - left) <= abs(len(new) - len(old)) + 50
            if in_place and right and new[right - 1 : right + 2] == old[left - 1 : left + 2]:
                return left, right
    return None


def _joined(runs: Iterator[_Kept]) -> list[_Kept]:
    joined: list[_Kept] = []
    for run in runs:
        if joined and (last := joined[-1]).old + last.size == run.old and last.new + last.size == run.new:
            joined[-1] = last._replace(size=last.size + run.size)
        elif run.size:
            joined.append(run)
    return joined
