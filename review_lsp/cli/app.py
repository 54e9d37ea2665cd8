"""The commands and their arguments. Each imports what it needs late, so that `--help` is quick."""

import asyncio
import itertools
import os
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer
from typer import Argument, Option

from review_lsp import __version__
from review_lsp.cli import terminal
from review_lsp.cli.output import Exit, FailOn, Format, show, show_failure
from review_lsp.core.errors import UsageError
from review_lsp.core.runs import Scope, ScopeKind
from review_lsp.core.text import one_line

if TYPE_CHECKING:
    from review_lsp.config import Layer
    from review_lsp.service.project import Project

app = typer.Typer(
    help="AI code review: in your editor, on the command line and in CI.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

ProviderName = StrEnum("ProviderName", ["claude", "codex", "api", "checks"])
Depth = StrEnum("Depth", ["fast", "standard", "deep"])

Provider = Annotated[ProviderName | None, Option(help="Who reviews. `checks` calls no model.")]
Model = Annotated[str | None, Option(metavar="NAME", help="The review model; vendor:name for `api`.")]
Form = Annotated[Format, Option("--format", help="`prompt` is for a coding agent.")]
Uncertain = Annotated[bool, Option("--show-uncertain", help="Also show what a validator could not decide.")]
FindingId = Annotated[str, Argument(metavar="ID")]


def run(arguments: list[str]) -> None:
    terminal.set_up_streams()
    # The parser has no option with an optional value.
    pairs = itertools.zip_longest(arguments, arguments[1:], fillvalue="-")
    app([f"{word}=" if word == "--base" and after[:1] == "-" else word for word, after in pairs], "review-lsp")


def _finish(work: Callable[[], Exit | None], form: Format = Format.TEXT) -> NoReturn:
    try:
        status = work() or Exit.CLEAN
    except (Exception, KeyboardInterrupt, asyncio.CancelledError) as error:
        status = show_failure(error, form)
    # Everything is written and closed. Unloading the libraries would keep the user waiting for nothing.
    os._exit(status)


def _flags(**values: object) -> "tuple[Layer, ...]":
    from review_lsp.config import Layer

    given = {key: str(v) if isinstance(v, StrEnum) else v for key, v in values.items() if v is not False}
    return (Layer("flags", given),)


def _project() -> "Project":
    from review_lsp.service.project import Project

    return Project.containing(Path.cwd())


def _tell_notices(project: "Project") -> None:
    for notice in project.store.take_notices():
        terminal.complain(notice)


def _print_version(wanted: bool) -> None:
    if wanted:
        terminal.say(f"review-lsp {__version__}\n")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def serve(stdio: Annotated[bool, Option("--stdio", help="Accepted, as editors pass it.")] = False) -> None:
    """Run the language server on stdio."""
    from review_lsp.lsp.stdio import serve

    serve()


@app.command()
def review(
    paths: Annotated[list[Path] | None, Argument(metavar="[PATH]...", help="Only these files and folders.")] = None,
    staged: Annotated[bool, Option("--staged", help="Only what is staged.")] = False,
    base: Annotated[
        str | None, Option(metavar="[REF]", help="The branch and uncommitted work, from the merge base.")
    ] = None,
    commit: Annotated[str | None, Option(metavar="REV", help="One commit.")] = None,
    pr: Annotated[str | None, Option(metavar="NUMBER|URL", help="A pull or merge request.")] = None,
    no_local: Annotated[bool, Option("--no-local", help="With --pr: the diff alone, with no checkout.")] = False,
    provider: Provider = None,
    model: Model = None,
    depth: Annotated[Depth | None, Option(help="How hard to look.  [default: standard]")] = None,
    form: Form = Format.TEXT,
    fail_on: Annotated[FailOn, Option(help="The least severity that exits with 1.")] = FailOn.IMPORTANT,
    max_cost: Annotated[float | None, Option(metavar="DOLLARS", help="Stop here, keeping what was found.")] = None,
    focus: Annotated[str, Option(metavar="TEXT", help="What you meant, or want checked.")] = "",
    fresh: Annotated[bool, Option("--fresh", help="Reuse nothing but dismissals.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the files, prompts and estimate; send nothing.")] = False,
    show_uncertain: Uncertain = False,
    verbose: Annotated[bool, Option("--verbose", "-v", help="Log what each agent does to stderr.")] = False,
) -> None:
    """Review the working tree against HEAD: staged, unstaged and untracked changes.

    Exits with 0 if it is complete and clean, 1 for findings, 2 for wrong usage or configuration, and 3 if the
    review failed or is incomplete.
    """

    def work() -> Exit:
        from review_lsp.cli.review import Presentation, review
        from review_lsp.service.reviewing import Order

        scope = _scope({"staged": "" if staged else None, "base": base, "commit": commit, "pr": pr}, no_local)
        flags = _flags(provider=provider, model=model, depth=depth, max_cost=max_cost, show_uncertain=show_uncertain)
        wanted = Presentation(form, fail_on, verbose, dry_run)
        return terminal.interruptible(review(Path.cwd(), paths or [], Order(scope, flags, focus, fresh), wanted))

    _finish(work, form)


def _scope(options: dict[ScopeKind, str | None], no_local: bool) -> Scope:
    given = [(kind, ref) for kind, ref in options.items() if ref is not None]
    if len(given) > 1:
        raise UsageError(f"Give only one of {' and '.join(f'--{kind}' for kind, _ in given)}.")
    kind, ref = given[0] if given else ("worktree", "")
    if no_local and kind != "pr":
        raise UsageError("--no-local goes with --pr.")
    if kind in ("commit", "pr") and not ref:
        raise UsageError(f"--{kind} needs a value.")
    return Scope(kind, ref or None, diff_only=no_local)


@app.command()
def findings(
    form: Form = Format.TEXT,
    dismissed: Annotated[bool, Option("--dismissed", help="List the dismissed findings instead.")] = False,
    show_uncertain: Uncertain = False,
) -> None:
    """Print the stored findings at their present positions."""

    def work() -> None:
        from review_lsp.config import Configuration

        project = _project()
        board = project.board(Configuration.load(*_flags(show_uncertain=show_uncertain)).settings())
        if dismissed:
            terminal.say(terminal.page().dismissals(board.dismissals.values()))
        else:
            show(board.report(), form, project.root)
        _tell_notices(project)

    _finish(work, form)


@app.command()
def dismiss(
    name: FindingId,
    reason: Annotated[str, Option(metavar="TEXT", help="Later reviews are told it.")] = "",
    undo: Annotated[bool, Option("--undo", help="Bring it back.")] = False,
) -> None:
    """Hide a finding for good, or bring it back."""

    def work() -> None:
        project = _project()
        try:
            finding = project.finding(name)
        finally:
            _tell_notices(project)
        if undo:
            project.restore(finding)
        else:
            project.dismiss(finding, reason)
        terminal.say(f"{'Restored' if undo else 'Dismissed'} {finding.id}: {one_line(finding.title)}\n")

    _finish(work)


@app.command()
def ask(
    name: FindingId,
    question: Annotated[list[str], Argument(metavar="QUESTION")],
    provider: Provider = None,
    model: Model = None,
) -> None:
    """Ask a read-only agent about a finding."""

    def work() -> None:
        from review_lsp.cli.question import ask

        terminal.interruptible(ask(_project(), name, " ".join(question), _flags(provider=provider, model=model)))

    _finish(work)


@app.command()
def log() -> None:
    """Print the last run's exact prompts, commands, tool calls, answers and dropped candidates."""

    def work() -> None:
        from review_lsp.report.log import render_log

        project = _project()
        terminal.say(render_log(project.store.log()) or "No review has run here yet.\n")
        _tell_notices(project)

    _finish(work)


@app.command()
def doctor(
    test: Annotated[bool, Option("--test", help="Make one tiny request to the model.")] = False,
    provider: Provider = None,
    model: Model = None,
) -> None:
    """Say which provider would be used and why, what is missing, and where each setting comes from."""

    def work() -> Exit:
        from review_lsp.report.log import render_diagnosis
        from review_lsp.service.doctor import diagnose

        diagnosis = terminal.interruptible(diagnose(Path.cwd(), _flags(provider=provider, model=model), test))
        terminal.say(render_diagnosis(diagnosis))
        failed = [check.name for check in diagnosis.checks if check.required and not check.ok]
        return Exit.INCOMPLETE if failed == ["test"] else Exit.USAGE if failed else Exit.CLEAN

    _finish(work)


@app.command()
def demo(provider: Provider = None, model: Model = None) -> None:
    """Make a small repository with a faulty change, and review it."""

    def work() -> Exit:
        from review_lsp.cli.demo import demo

        return terminal.interruptible(demo(_flags(provider=provider, model=model)))

    _finish(work)
