"""Dividing a change into prompts that fit the model, with nothing cut off."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from review_lsp.core.text import counted
from review_lsp.core.usage import CHARS_PER_TOKEN
from review_lsp.review.diff import FileDiff, named
from review_lsp.review.material import Material
from review_lsp.review.prompting import render
from review_lsp.review.related import related_code
from review_lsp.review.secrets import mask

# Past this a model reads less carefully, and every validator pays for text that it does not need.
_MOST_SHARD_TOKENS = 40_000
_TEST_AFFIX = re.compile(
    r"^(?:src|lib|tests?|specs?|__tests__)/|(?<=/)(?:tests?|__tests__)/|\btest_|[._](?:test|spec)\b"
)
_NUMBER = re.compile(r"\d+")


@dataclass(frozen=True, slots=True)
class Room:
    """How a model's context is shared out, in characters. The rest is for instructions and the answer."""

    context_tokens: int

    @property
    def diff(self) -> int:
        return min(self.context_tokens * 3 // 10, _MOST_SHARD_TOKENS) * CHARS_PER_TOKEN

    @property
    def outline(self) -> int:
        return min(self.diff // 8, 8_000)

    @property
    def related(self) -> int:
        return min(self.diff // 6, 12_000)

    @property
    def lookups(self) -> int:
        return min(self.diff // 2, 40_000)

    @property
    def tool_output(self) -> int:
        return min(self.diff // 8, 16_000)


@dataclass(frozen=True)
class Section:
    """A file's diff, or a part of it."""

    path: str
    heading: str
    rows: tuple[str, ...]

    @cached_property
    def text(self) -> str:
        return "\n".join((f"=== {self.heading}", *self.rows))

    def distance(self, line: int) -> int:
        numbers = (int(found[0]) for row in self.rows if (found := _NUMBER.match(row)))
        return min((abs(number - line) for number in numbers), default=0)

    def parts(self, most_chars: int) -> Iterator["Section"]:
        if len(self.text) <= most_chars:
            yield self
            return
        heading = self.heading.removesuffix(", in part") + ", in part"
        start = size = 0
        for index, row in enumerate(self.rows):
            # Break between hunks where one is near.
            full = size + len(row) > most_chars or (row == "..." and size > most_chars * 0.8)
            if full and index > start:
                yield Section(self.path, heading, self.rows[start:index])
                start, size = index, 0
            size += len(row) + 1
        yield Section(self.path, heading, self.rows[start:])


def section_of(diff: FileDiff) -> Section:
    return Section(diff.path, diff.heading, tuple(diff.rows()))


@dataclass(frozen=True)
class Shard:
    sections: tuple[Section, ...]
    also_ruled: tuple[str, ...] = ()  # unchanged files whose rules it needs

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(section.path for section in self.sections))

    @property
    def size(self) -> int:
        return sum(len(section.text) for section in self.sections)

    def halves(self) -> list["Shard"]:
        """Empty if it cannot be made smaller."""
        sections = self.sections
        if len(sections) == 1 and self.size > 2_000:
            sections = tuple(sections[0].parts(self.size // 2 + 200))
        middle = len(sections) // 2
        return [Shard(sections[:middle]), Shard(sections[middle:])] if middle else []


@dataclass
class Sharder:
    material: Material
    room: Room
    focus: str
    intent: str
    _prefixes: dict[Shard, str] = field(default_factory=dict)

    def pack(self, whole: Sequence[Section]) -> list[Shard]:
        """A file's tests and its folder's files go with it."""
        rules = sum(len(rule.text) for rule in self.material.rules_for([section.path for section in whole]))
        spare = self.room.context_tokens * CHARS_PER_TOKEN * 3 // 10 - rules
        capacity = max(min(self.room.diff, spare), self.room.diff // 3)
        ordered = sorted(whole, key=lambda section: (_TEST_AFFIX.sub("", section.path), section.path))
        total = sum(len(section.text) for section in ordered)
        # Even shards finish together.
        target = total / -(-total // capacity) if total else 0
        shards: list[list[Section]] = []
        size = 0
        for part in (part for section in ordered for part in section.parts(capacity)):
            if not shards or size + len(part.text) > capacity or size >= target:
                shards.append([])
                size = 0
            shards[-1].append(part)
            size += len(part.text)
        return [Shard(tuple(sections)) for sections in shards]

    def around(self, path: str, line: int) -> Shard:
        """What a validator needs when no finder is reading the file."""
        diff = self.material.diffs.get(path)
        if diff is None:
            return Shard((), (path,))
        return Shard((min(section_of(diff).parts(self.room.diff), key=lambda part: part.distance(line)),))

    def prefix(self, shard: Shard) -> str:
        if shard not in self._prefixes:
            diffs = self.material.diffs
            is_whole = diffs.keys() <= set(shard.paths) and not any(
                section.heading.endswith(", in part") for section in shard.sections
            )
            self._prefixes[shard] = render(
                "shard",
                rules=self.material.rules_for([*shard.paths, *shard.also_ruled]),
                intent=self.intent,
                outline="" if is_whole else self._outline,
                diff="\n".join(section.text for section in shard.sections),
                related=related_code(self.material, shard.paths, self.room.related),
                diff_only=self.material.view.snapshot.diff_only,
                focus=mask(self.focus),
            )
        return self._prefixes[shard]

    @cached_property
    def _outline(self) -> str:
        """By file, or else by the deepest folders that fit."""
        outline = "\n".join(diff.heading for diff in self.material.diffs.values())
        for depth in (4, 3, 2, 1, 0):
            if len(outline) <= self.room.outline:
                break
            folders = Counter("/".join(path.split("/")[:-1][:depth]) + "/" for path in self.material.diffs)
            outline = "\n".join(f"{named(folder)} ({counted(count, 'file')})" for folder, count in folders.items())
        return outline
