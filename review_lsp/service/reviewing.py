"""The requests that may spend money: a review, its dry run, and a question."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field, replace

from review_lsp.config import REPOSITORY_FILE, Configuration, Layer, Settings
from review_lsp.core.errors import UsageError
from review_lsp.core.events import Choose, Emit
from review_lsp.core.findings import Answer, Finding
from review_lsp.core.log import Entry
from review_lsp.core.runs import Outcome, Run, Scope
from review_lsp.core.text import Lines
from review_lsp.core.tracker import Placed, Tracker
from review_lsp.core.usage import Usage
from review_lsp.git.snapshot import Snapshot
from review_lsp.review.journal import Journal
from review_lsp.review.ledger import Past
from review_lsp.review.pipeline import Assignment, Review
from review_lsp.review.question import answer_question
from review_lsp.review.view import View
from review_lsp.service.choice import NO_MODEL, choose_provider
from review_lsp.service.project import Project, Result, with_notes
from review_lsp.service.snapshots import Checkout, snapshot_of, stoppable
from review_lsp.store import Store, StoreError


@dataclass(frozen=True)
class Order:
    scope: Scope = field(default_factory=Scope)
    overrides: tuple[Layer, ...] = ()
    focus: str = ""
    fresh: bool = False
    buffers: Mapping[str, Lines] = field(default_factory=dict)
    checkout: Checkout | None = None  # for a pull request


@dataclass(frozen=True)
class Preview:
    run: Run
    estimate: str | None
    log: list[Entry]


async def review(project: Project, order: Order, emit: Emit, choose: Choose) -> Result:
    """Raises `ReviewError` if it cannot start. Once it has, failure and cancelling are outcomes."""
    journal, store = Journal(emit), project.store
    async with _assignment(project, order, journal, choose) as assignment:
        if assignment.is_empty:
            return Result(assignment.run(Outcome.COMPLETE), [])
        last = _last_run(store, assignment)
        if last and last.outcome is Outcome.COMPLETE and last.key == assignment.key and not order.fresh:
            journal.tell("review", "finished", "nothing has changed since the last review, so no model was called")
            run = replace(last, new=(), fixed=(), agents=(), usage=Usage(seconds=journal.seconds))
            return _saved(Result(run, []), store, None)
        work = await _begin(assignment, store, last, journal)
        run, versions = await work.run(choose)
    run = replace(run, usage=replace(run.usage, seconds=journal.seconds))
    for each in run.agents:
        journal.record(each.agent, "usage", f"{each.model}: {each.usage}")
    journal.tell("review", run.outcome, " ".join(run.problems) or "done")
    return _saved(Result(run, versions), store, journal.entries)


async def preview(project: Project, order: Order, choose: Choose) -> Preview:
    journal = Journal(lambda event: None)
    async with _assignment(project, order, journal, choose) as assignment:
        work = await _begin(assignment, project.store, _last_run(project.store, assignment), journal)
        files, estimate = await asyncio.to_thread(work.preview)
        run = replace(assignment.run(Outcome.COMPLETE), files=files)
        return Preview(
            with_notes(run, *filter(None, [assignment.no_model])), str(estimate) if estimate else None, journal.entries
        )


async def ask(
    project: Project, finding: Finding, question: str, order: Order, emit: Emit, choose: Choose
) -> tuple[Answer, Run]:
    """The run says who answered and what it took. `order.scope` is where the finding came from."""
    if not question.strip():
        raise UsageError("The question is empty.")
    store, journal = project.store, Journal(emit)
    async with _assignment(project, order, journal, choose, needs_change=False) as assignment:
        if assignment.connection is None:
            raise UsageError("A question needs a model. Run `review-lsp doctor` to set one up.")
        earlier = [answer for answer in store.shown().answers if answer.finding_id == finding.id]
        placed = _place(project, finding, assignment.snapshot)
        answer, versions, usage = await answer_question(
            question,
            placed,
            earlier,
            assignment.snapshot,
            assignment.connection,
            assignment.settings,
            journal,
        )
        run = replace(assignment.run(Outcome.COMPLETE), usage=usage)
    try:
        store.save_answer(answer, versions)
    except StoreError as error:
        run = with_notes(run, f"The answer was not saved. {error}")
    return answer, run


@contextlib.asynccontextmanager
async def _assignment(
    project: Project, order: Order, journal: Journal, choose: Choose, needs_change: bool = True
) -> AsyncIterator[Assignment]:
    journal.stage("Reading the change")
    configuration = Configuration.load(*order.overrides)
    scope = project.request if order.checkout and project.request else order.scope
    async with snapshot_of(project, scope, order.buffers, configuration, choose, order.checkout) as (
        scope,
        snapshot,
    ):
        settings = _settings(project, snapshot, configuration)
        assignment = Assignment(snapshot, scope, settings, None, None, order.focus, order.fresh, project.added_since)
        if assignment.is_empty and needs_change:
            yield assignment
            return
        choice = await choose_provider(settings, choose)
        if connection := choice.connection:
            paid = f"{connection.provider}, {connection.model}, with {connection.credential}"
            journal.tell("review", "provider", paid)
        journal.tell("review", "scope", f"{scope}, at {settings.depth} depth")
        yield replace(assignment, connection=connection, no_model=NO_MODEL if choice.lacks_model else None)


def _settings(project: Project, snapshot: Snapshot, configuration: Configuration) -> Settings:
    if snapshot.diff_only:  # it holds a fragment of the file at most
        return configuration.settings()
    if snapshot.policy == "new":
        return configuration.settings(project.own_settings())
    entry = snapshot.entry(REPOSITORY_FILE, "old")
    return configuration.settings(snapshot.read(entry) if entry and entry.is_file else None)


def _last_run(store: Store, assignment: Assignment) -> Run | None:
    try:
        last = store.last_run(assignment.scope)
    except StoreError:
        return None
    # What an earlier commit took from the index must not block the next one.
    if last and last.scope.kind == "staged" and last.head != assignment.snapshot.head:
        return None
    return last


async def _begin(assignment: Assignment, store: Store, last: Run | None, journal: Journal) -> Review:
    def begin() -> Review:
        try:
            past = Past(last, store.known_findings(), store.dismissals(), store.versions)
        except StoreError:  # saving will fail too, and say so
            past = Past()
        return Review(assignment, store, past, journal)

    return await stoppable(assignment.snapshot.objects.git.processes, begin)


def _saved(result: Result, store: Store, log: list[Entry] | None) -> Result:
    notes = []
    try:
        if log is None:
            store.repeat_run(result.run)
        else:
            store.save_run(result.run, result.versions, log)
    except StoreError as error:
        notes.append(f"This review was not saved. {error}")
    return replace(result, run=with_notes(result.run, *notes, *store.take_notices()), saved=not notes)


def _place(project: Project, finding: Finding, snapshot: Snapshot) -> Placed:
    view = View(snapshot)
    tracker = Tracker(project.store.versions([finding.span.version]), lambda file: view.text_or_empty(file).raw or None)
    if lost := tracker.missing([finding.span]):
        tracker.follow_renames(lost, project.added_since("", [finding.span.file]))
    if placed := tracker.place(finding):
        return placed
    raise UsageError(f"The code of finding {finding.id} is gone, or its review has not finished.")
