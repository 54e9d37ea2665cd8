"""A finding, tied to the version of the text that was reviewed."""

from dataclasses import dataclass
from enum import StrEnum


class Severity(StrEnum):
    IMPORTANT = "important"
    NIT = "nit"
    PRE_EXISTING = "pre_existing"


class Verification(StrEnum):
    CONFIRMED = "confirmed"
    UNVERIFIED = "unverified"
    UNCERTAIN = "uncertain"


@dataclass(frozen=True, slots=True)
class Span:
    """Quoted code. Lines count from 1.

    `start` and `end` count the characters before them on their line that are not white space,
    so they survive a formatter.
    """

    file: str
    line: int
    end_line: int
    start: int
    end: int
    quote: str  # the whole lines, masked
    version: str  # names the file's `Version`
    removed: bool = False  # the quote was deleted, and the span is on the nearest surviving line
    before: tuple[int, ...] = ()  # hashes of the lines that stood here before the change


@dataclass(frozen=True, slots=True)
class Fix:
    """Replaces the lines of its finding."""

    replacement: tuple[str, ...]
    original: str  # exact digest of the lines that it was written for


@dataclass(frozen=True, slots=True)
class Finding:
    id: str
    span: Span
    priority: int
    pre_existing: bool
    confidence: float
    title: str
    description: str
    source: str  # the finder, or CHECKS
    reasoning: str = ""
    evidence: tuple[Span, ...] = ()
    verification: Verification = Verification.UNVERIFIED
    fix: Fix | None = None

    @property
    def severity(self) -> Severity:
        if self.pre_existing:
            return Severity.PRE_EXISTING
        return Severity.IMPORTANT if self.priority <= 1 else Severity.NIT

    @property
    def spans(self) -> tuple[Span, ...]:
        return (self.span, *self.evidence)


CHECKS = "checks"


@dataclass(frozen=True, slots=True)
class Dismissal:
    finding: Finding
    reason: str


@dataclass(frozen=True, slots=True)
class Answer:
    """The reply to a question about a finding."""

    finding_id: str
    question: str
    text: str
    evidence: tuple[Span, ...]
