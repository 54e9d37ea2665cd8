"""A report in the chosen format, and the exit status that goes with it."""

from collections.abc import Callable
from enum import IntEnum, StrEnum
from pathlib import Path

from review_lsp.cli import terminal
from review_lsp.core.board import Board, Report
from review_lsp.core.errors import UsageError
from review_lsp.core.findings import Severity
from review_lsp.core.runs import Outcome, Run, Scope
from review_lsp.core.tracker import Tracker
from review_lsp.report import data, markdown
from review_lsp.report.escape import for_ci_logs
from review_lsp.report.wording import cause_of


class Exit(IntEnum):
    CLEAN = 0
    FINDINGS = 1
    USAGE = 2
    INCOMPLETE = 3


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"
    SARIF = "sarif"
    GITHUB = "github"
    PROMPT = "prompt"


class FailOn(StrEnum):
    IMPORTANT = "important"
    NIT = "nit"
    NEVER = "never"


_RENDERERS: dict[Format, Callable[[Report], str]] = {
    Format.JSON: data.render_json,
    Format.SARIF: data.render_sarif,
    Format.GITHUB: data.render_github,
    Format.MARKDOWN: lambda report: for_ci_logs(markdown.render(report)),
    Format.PROMPT: lambda report: for_ci_logs(
        markdown.agent_prompt(report.shown, report.board) if report.shown else markdown.render(report)
    ),
}
_FAILING = {
    FailOn.IMPORTANT: {Severity.IMPORTANT},
    FailOn.NIT: {Severity.IMPORTANT, Severity.NIT},
    FailOn.NEVER: set(),
}


def show(report: Report, form: Format, root: Path | None) -> None:
    if form is Format.TEXT:
        terminal.say(terminal.page(root).report(report))
    else:
        terminal.write(_RENDERERS[form](report))


def status_of(report: Report, fail_on: FailOn) -> Exit:
    if report.board.run is None or report.board.run.outcome is not Outcome.COMPLETE:
        return Exit.INCOMPLETE
    return Exit.FINDINGS if any(at.finding.severity in _FAILING[fail_on] for at in report.open) else Exit.CLEAN


def show_failure(error: BaseException, form: Format = Format.TEXT, scope: Scope | None = None) -> Exit:
    """A program that reads stdout gets a failed run in its format, never silence."""
    cancelled = not isinstance(error, Exception)
    cause = "The review was cancelled." if cancelled else cause_of(error)
    terminal.complain(cause)
    if form is not Format.TEXT:
        run = Run(scope or Scope(), Outcome.CANCELLED if cancelled else Outcome.FAILED, (cause,))
        show(bare_report(run), form, None)
    return Exit.USAGE if isinstance(error, UsageError) else Exit.INCOMPLETE


def bare_report(run: Run) -> Report:
    return Board(run, Tracker({}, lambda file: None)).report()
