"""The phrases that every format and editor shares. They are plain text on one line."""

from review_lsp.core.board import Report
from review_lsp.core.errors import ReviewError
from review_lsp.core.findings import CHECKS, Verification
from review_lsp.core.runs import FileStatus, Outcome, Run
from review_lsp.core.text import counted, one_line
from review_lsp.core.tracker import Placed

_PRIORITIES = ("blocking", "urgent", "normal", "low")
_INCOMPLETE = {
    Outcome.PARTIAL: "Review incomplete",
    Outcome.FAILED: "Review failed",
    Outcome.CANCELLED: "Review cancelled",
}


def standing(at: Placed) -> str:
    finding = at.finding
    parts = [finding.severity.replace("_", "-"), f"P{finding.priority} {_PRIORITIES[finding.priority]}"]
    parts.append("built-in check" if finding.source == CHECKS else finding.verification)
    if at.stale:
        parts.append("stale: its lines have changed since the review")
    return " · ".join(parts)


def caveat(at: Placed) -> str:
    """What must stand beside a title that is shown alone."""
    unsure = at.finding.verification is not Verification.CONFIRMED
    return " (stale)" if at.stale else f" ({at.finding.verification})" * unsure


def lines_of(at: Placed) -> str:
    return f"{at.line}-{at.end_line}" if at.end_line > at.line else str(at.line)


def counts(report: Report) -> str:
    """Empty if there is nothing to count."""
    summary, hidden = (
        report.summary,
        len(report.open) - sum(report.board.is_shown(at.finding) for at in report.open),
    )
    parts = (
        (summary.important, f"{summary.important} important"),
        (summary.nit, counted(summary.nit, "nit")),
        (summary.pre_existing, f"{summary.pre_existing} pre-existing"),
        (summary.uncertain, f"{summary.uncertain} uncertain"),
        (hidden, f"{hidden} below the priority shown"),
        (summary.dismissed, f"{summary.dismissed} dismissed"),
    )
    return ", ".join(text for count, text in parts if count)


def headline(report: Report) -> str:
    """The outcome in a sentence. Only a complete review may say that there are no findings."""
    run, found = report.board.run, counts(report)
    if run is None:
        return "No review to show."
    if run.outcome is not Outcome.COMPLETE:
        causes = run.problems[1:] if run.outcome is Outcome.CANCELLED else run.problems
        shown = f" Still open: {found}." if found and run.broke_off else f" Found: {found}." * bool(found)
        return one_line(f"{_INCOMPLETE[run.outcome]}. {' '.join(causes)}{shown}")
    if run.nothing_changed:
        return one_line(f"Nothing changed: the {run.scope} has no difference to review.")
    reviewed = sum(file.status is FileStatus.REVIEWED for file in run.files)
    if not (reviewed or found):
        return f"Nothing was reviewed: {counted(len(run.files), 'changed file')} skipped."
    files = counted(reviewed, "file") + (f" ({len(run.files) - reviewed} skipped)" if len(run.files) > reviewed else "")
    by = "" if run.model else " No model looked; only the built-in checks ran."
    if not found and run.findings:
        return f"No findings are left: their code has changed since the review of {files}.{by}"
    return f"{found or 'No findings'} in {files}.{by}"


def changes(report: Report) -> str:
    """What is new, still open and fixed. Empty after a first review, where all is new."""
    run = report.board.run
    if run is None or run.broke_off or run.nothing_changed:
        return ""
    new = sum(at.finding.id in run.new for at in report.open)
    if new == len(report.open) and not run.fixed:
        return ""
    return f"Since the last review: {new} new, {len(report.open) - new} still open, {len(run.fixed)} fixed."


def payer(run: Run) -> str:
    return one_line(f"{run.provider}, {run.model}, with {run.credential}" if run.model else "built-in checks")


def footer(run: Run) -> str:
    depth = f" · {run.depth} depth" if run.model else ""
    return f"{one_line(str(run.scope))} · {payer(run)}{depth} · {run.usage}"


def cause_of(error: BaseException) -> str:
    """One line, also for an error that nobody foresaw."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ReviewError):
        return one_line(str(error))
    if isinstance(error, OSError):
        return one_line(f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}.")
    return one_line(f"Internal error ({type(error).__name__}: {error}). Please report it.")
