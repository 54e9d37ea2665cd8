"""Findings at their present positions."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from review_lsp.core.findings import Finding, Span
from review_lsp.core.locate import GONE, Alignment, Place, State, Version, hash_lines, rehash_lines
from review_lsp.core.text import Lines, column_of, digest, indentation, split_lines


@dataclass(frozen=True, slots=True)
class Placed:
    """A finding on the present text. Lines count from 1, and columns are code points from 0."""

    finding: Finding
    file: str
    line: int
    end_line: int
    column: int
    end_column: int
    stale: bool
    lines: Lines  # of the whole file
    on_copy: bool = False  # placed on the reviewed copy, as the user's file lacks this code

    @property
    def fix(self) -> tuple[str, ...] | None:
        """The replacement of these lines, while they are exactly what it was written for."""
        fix = self.finding.fix
        if fix is None or self.stale:
            return None
        return fix.replacement if fix.original == lines_digest(self.lines, self.line, self.end_line) else None


def lines_digest(lines: Lines, line: int, end_line: int) -> str:
    return digest(*lines[line - 1 : end_line])


class Tracker:
    """Remembers alignments between edits. `read` gives a file's present lines, or None if it is absent."""

    def __init__(self, versions: Mapping[str, Version], read: Callable[[str], Lines | None]) -> None:
        self.versions = dict(versions)
        self.renamed: dict[str, str] = {}
        self._read = read
        self._lines: dict[str, Lines | None] = {}
        self._hashes: dict[str, dict[bool, list[int]]] = {}
        self._alignments: dict[str, dict[str, Alignment]] = {}

    def lines(self, file: str) -> Lines | None:
        if file not in self._lines:
            self._lines[file] = self._read(file)
        return self._lines[file]

    def update(self, file: str, lines: Lines | None) -> None:
        earlier, self._lines[file] = self._lines.get(file) or (), lines
        known = self._hashes.get(file, {}).items()
        self._hashes[file] = {lossy: rehash_lines(lines or (), lossy, earlier, hashes) for lossy, hashes in known}
        self._alignments.pop(file, None)

    def file_of(self, span: Span) -> str:
        return self.renamed.get(span.file, span.file)

    def missing(self, spans: Iterable[Span]) -> list[Span]:
        """The spans whose file had text and no longer exists."""
        return [
            span
            for span in spans
            if self.lines(span.file) is None and (version := self.versions.get(span.version)) and version.hashes
        ]

    def follow_renames(self, lost: Iterable[Span], candidates: Iterable[str]) -> None:
        """A lost file went to the candidate that has most of its lines, if that is over half of them."""
        files = {file: Counter(hash_lines(self.lines(file) or ())) for file in candidates}
        for file, name in {span.file: span.version for span in lost}.items():
            had = Counter(self.versions[name].hashes)
            shared = {other: (had & has).total() for other, has in files.items()}
            best = max(shared, key=shared.__getitem__, default=None)
            if best and shared[best] * 2 > max(had.total(), files[best].total()):
                self.renamed[file] = best

    def locate(self, span: Span) -> Place:
        file, version = self.file_of(span), self.versions.get(span.version)
        if version is None:
            return GONE
        alignments = self._alignments.setdefault(file, {})
        if span.version not in alignments:
            hashes = self._hashes.setdefault(file, {})
            if version.lossy not in hashes:
                hashes[version.lossy] = hash_lines(self.lines(file) or (), version.lossy)
            alignments[span.version] = Alignment(version.hashes, hashes[version.lossy])
        return alignments[span.version].locate(span)

    def place(self, finding: Finding) -> Placed | None:
        file, place = self.file_of(finding.span), self.locate(finding.span)
        if place.state is State.GONE:
            return None
        return self._placed(finding, file, place, self.lines(file) or ())

    def place_on_copy(self, finding: Finding) -> Placed | None:
        span, version = finding.span, self.versions.get(finding.span.version)
        if version is None or version.text is None:
            return None
        place = Place(State.CURRENT, span.line, span.end_line)
        return self._placed(finding, span.file, place, split_lines(version.text), on_copy=True)

    def _placed(self, finding: Finding, file: str, place: Place, lines: Lines, on_copy: bool = False) -> Placed:
        span, stale = finding.span, place.state is State.STALE
        first, last = (lines[place.line - 1], lines[place.end_line - 1]) if lines else ("", "")
        # In a legacy encoding, the editor's characters are not the ones that we counted.
        miscounted = self.versions[span.version].lossy and not (first + last).isascii()
        if stale or span.removed or miscounted:
            column, end_column = len(indentation(first)), len(last)
        else:
            column, end_column = (
                column_of(first, span.start),
                min(column_of(last, span.end - 1) + 1, len(last)),
            )
        return Placed(finding, file, place.line, place.end_line, column, end_column, stale, lines, on_copy)
