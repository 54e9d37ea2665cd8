"""`review-lsp review`, once its arguments are read."""

import contextlib
from dataclasses import dataclass, replace
from pathlib import Path

from review_lsp.cli import terminal
from review_lsp.cli.output import Exit, FailOn, Format, bare_report, show, status_of
from review_lsp.config import Configuration
from review_lsp.core.errors import UsageError
from review_lsp.core.runs import FileStatus, Outcome
from review_lsp.core.text import one_line
from review_lsp.git.repository import NoRepositoryError
from review_lsp.report import wording
from review_lsp.service import reviewing
from review_lsp.service.project import Project, with_notes
from review_lsp.service.reviewing import Order
from review_lsp.service.snapshots import check_out, committed_work
from review_lsp.system.scratch import sweep_scratch


@dataclass(frozen=True)
class Presentation:
    form: Format = Format.TEXT
    fail_on: FailOn = FailOn.IMPORTANT
    verbose: bool = False
    dry_run: bool = False


async def review(folder: Path, paths: list[Path], order: Order, wanted: Presentation) -> Exit:
    configuration = Configuration.load(*order.overrides)
    with contextlib.ExitStack() as stack:
        with terminal.Progress(wanted.verbose) as progress:
            project, order = await _locate(folder, paths, order, stack)
            if wanted.dry_run:
                preview = await reviewing.preview(project, order, progress.choose)
            else:
                result = await reviewing.review(project, order, progress.emit, progress.choose)
        if wanted.dry_run:
            return _show_preview(preview)
        run = result.run
        if run.nothing_changed:
            offers = committed_work(project, configuration) if run.scope.kind == "worktree" else {}
            hints = (f"{label}: review-lsp review --base {offer.ref or ''}".strip() for label, offer in offers.items())
            committed = ["The last commit: review-lsp review --commit HEAD"] * bool(run.head and not run.scope.ref)
            report = bare_report(with_notes(run, *(list(hints) or committed)))
        else:
            board = project.board(configuration.settings(), result)
            board.as_reviewed = not run.scope.is_live
            report = board.report()
        show(report, wanted.form, project.root if run.scope.is_live else None)
        if run.outcome is not Outcome.COMPLETE and wanted.form is not Format.TEXT:
            terminal.complain(wording.headline(report))
        return status_of(report, wanted.fail_on)


async def _locate(folder: Path, paths: list[Path], order: Order, stack: contextlib.ExitStack) -> tuple[Project, Order]:
    try:
        project = _project(folder, paths)
    except NoRepositoryError:
        if order.scope.kind != "pr" or "://" not in (order.scope.ref or ""):
            raise
        project = None
    (project.sweep if project else sweep_scratch)()
    named = [project.relative(folder / path) if project else path.as_posix() for path in paths]
    order = replace(order, scope=replace(order.scope, paths=() if "" in named else tuple(sorted(set(named)))))
    if project and order.scope.kind != "pr":
        return project, order
    checkout = await check_out(project, order.scope)
    stack.callback(checkout.close)
    return checkout.project, replace(order, checkout=checkout)


def _project(folder: Path, paths: list[Path]) -> Project:
    """The repository that we are in, or the one that the first path is in."""
    with contextlib.suppress(UsageError):
        project = Project.containing(folder)
        if not paths or (folder / paths[0]).resolve().is_relative_to(project.root):
            return project
    return Project.containing((folder / paths[0]).resolve() if paths else folder)


def _show_preview(preview: reviewing.Preview) -> Exit:
    from review_lsp.report.log import render_log

    run = preview.run
    terminal.say(render_log(preview.log))
    if run.files:
        files = terminal.page().files(run.files)
        terminal.say(files.replace(f"{FileStatus.REVIEWED} ", "to review "))
    estimate = f"It would take {preview.estimate}." if preview.estimate else "No model would be called."
    summary = f"Dry run of the {run.scope}, with {wording.payer(run)}. {estimate} Nothing was sent."
    terminal.say(one_line(summary if run.files else wording.headline(bare_report(run))) + "\n")
    return Exit.CLEAN
