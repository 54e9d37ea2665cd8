"""What the user is shown: a run's findings on the present text, with counts and a verdict."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from review_lsp.core.findings import Answer, Dismissal, Finding, Severity, Span, Verification
from review_lsp.core.locate import State
from review_lsp.core.runs import FileStatus, Outcome, Run, Scope
from review_lsp.core.text import counted
from review_lsp.core.tracker import Placed, Tracker

# How far a review that found nothing is trusted. A convention, not a measured probability.
_TRUST = {"fast": 0.6, "standard": 0.8, "deep": 0.9}
_RANK = {severity: rank for rank, severity in enumerate(Severity)}


@dataclass(frozen=True, slots=True)
class Summary:
    important: int
    nit: int
    pre_existing: int
    uncertain: int
    dismissed: int


@dataclass(frozen=True, slots=True)
class Verdict:
    correctness: str
    explanation: str
    confidence: float


@dataclass
class Board:
    run: Run | None
    tracker: Tracker
    findings: dict[str, Finding] = field(default_factory=dict)
    dormant: dict[str, Finding] = field(default_factory=dict)
    dismissals: dict[str, Dismissal] = field(default_factory=dict)
    answers: dict[str, list[Answer]] = field(default_factory=dict)
    lowest_priority: int = 3
    show_uncertain: bool = False
    as_reviewed: bool = False  # positions in the reviewed commit or index, whatever the user's files hold

    def everything(self) -> list[Finding]:
        return list((self.dormant | self.findings).values())

    def spans(self) -> list[Span]:
        answered = [span for answers in self.answers.values() for answer in answers for span in answer.evidence]
        return [span for finding in self.everything() for span in finding.spans] + answered

    def place(self, finding: Finding) -> Placed | None:
        """Where the finding is, shown or not."""
        if self.as_reviewed:
            return self.tracker.place_on_copy(finding) if finding.id in self.findings else None
        placed = self.tracker.place(finding)
        if finding.id not in self.findings:
            return placed if placed and not placed.stale else None
        if self.run and not self.run.scope.is_live:
            return placed or self.tracker.place_on_copy(finding)
        return placed

    def is_shown(self, finding: Finding) -> bool:
        return (
            finding.id not in self.dismissals
            and finding.priority <= self.lowest_priority
            and (self.show_uncertain or finding.verification is not Verification.UNCERTAIN)
        )

    def position(self, span: Span) -> tuple[str, int | None]:
        """The present file and line of a piece of evidence. No line if its code is gone."""
        if self.as_reviewed:
            return span.file, span.line
        place = self.tracker.locate(span)
        return self.tracker.file_of(span), None if place.state is State.GONE else place.line

    def scope_of(self, finding: Finding) -> Scope:
        """Where a question about it is answered: in the user's files, unless its code is not there."""
        placed = self.place(finding)
        in_history = self.run and (self.run.scope.kind == "base" or (placed and placed.on_copy))
        return self.run.scope if self.run and in_history else Scope()

    def report(self) -> "Report":
        return Report(self, ranked(filter(None, map(self.place, self.everything()))))


def ranked(placed: Iterable[Placed]) -> list[Placed]:
    return sorted(placed, key=lambda at: (_RANK[at.finding.severity], at.file, at.line, at.finding.id))


@dataclass
class Report:
    """A board at one moment."""

    board: Board
    placed: list[Placed]

    @cached_property
    def shown(self) -> list[Placed]:
        return [at for at in self.placed if self.board.is_shown(at.finding)]

    @cached_property
    def open(self) -> list[Placed]:
        return [at for at in self._undismissed if at.finding.verification is not Verification.UNCERTAIN]

    @cached_property
    def summary(self) -> Summary:
        important, nit, pre_existing = (
            sum(at.finding.severity is severity and self.board.is_shown(at.finding) for at in self.open)
            for severity in Severity
        )
        undismissed = len(self._undismissed)
        return Summary(important, nit, pre_existing, undismissed - len(self.open), len(self.placed) - undismissed)

    @cached_property
    def verdict(self) -> Verdict:
        run = self.board.run
        faults = [at for at in self.open if at.finding.severity is Severity.IMPORTANT and not at.stale]
        if faults:
            named = "; ".join(f"{at.finding.title} ({at.file}:{at.line})" for at in faults[:3])
            more = f"; and {len(faults) - 3} more" if len(faults) > 3 else ""
            explanation = f"{counted(len(faults), 'important finding')}: {named}{more}."
            return Verdict("incorrect", explanation, max(at.finding.confidence for at in faults))
        if run is None:
            return Verdict("unknown", "No review has run yet.", 0)
        if doubt := self._doubt(run):
            return Verdict("unknown", doubt, 0)
        uncertain = [at.finding for at in self._undismissed if at.finding.verification is Verification.UNCERTAIN]
        risk = max((finding.confidence for finding in uncertain if finding.priority <= 1), default=0)
        rest = f" {counted(len(self.open), 'lesser finding')} open." if self.open else ""
        confidence = round(_TRUST.get(run.depth, 0.6) * (1 - risk / 2), 2)
        return Verdict("correct", f"The review found nothing that must be fixed.{rest}", confidence)

    def _doubt(self, run: Run) -> str | None:
        if run.nothing_changed:
            return "Nothing changed, so nothing was reviewed."
        if run.broke_off:
            return "The review failed." if run.outcome is Outcome.FAILED else "The review was cancelled."
        if run.model is None:
            return "No model looked at this change; only the built-in checks ran."
        if run.outcome is Outcome.PARTIAL:
            return "The review is incomplete."
        if not any(file.status is FileStatus.REVIEWED for file in run.files):
            return "Every changed file was skipped, so nothing was reviewed."
        unedited = {at.finding.id for at in self.placed if not at.stale} | self.board.dismissals.keys()
        if any(f.severity is Severity.IMPORTANT and f.id not in unedited for f in self.board.findings.values()):
            return "The code of an important finding has changed since the review. Review again."
        return None

    @cached_property
    def _undismissed(self) -> list[Placed]:
        return [at for at in self.placed if at.finding.id not in self.board.dismissals]
