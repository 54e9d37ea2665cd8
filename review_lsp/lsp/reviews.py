"""A review or a question, from the editor's request to its last message."""

import asyncio
from dataclasses import replace
from typing import TYPE_CHECKING

from lsprotocol import types

from review_lsp.core.errors import ReviewError, UsageError
from review_lsp.core.events import Choose, Emit, Stage
from review_lsp.core.findings import Answer
from review_lsp.core.runs import Outcome, Run, Scope
from review_lsp.core.text import shorten
from review_lsp.core.tracker import Placed
from review_lsp.lsp.arguments import Arguments
from review_lsp.lsp.presentation import RUN_ON_BRANCH, told_report
from review_lsp.lsp.root import Root
from review_lsp.lsp.session import Session, logger
from review_lsp.lsp.slot import Slot, cancel, is_taken, take_slot
from review_lsp.lsp.worker import StoppedError
from review_lsp.report import wording

if TYPE_CHECKING:
    from review_lsp.service.project import Result
    from review_lsp.service.snapshots import Checkout


_KINDS = {
    Outcome.COMPLETE: types.MessageType.Info,
    Outcome.CANCELLED: types.MessageType.Info,
    Outcome.PARTIAL: types.MessageType.Warning,
    Outcome.FAILED: types.MessageType.Error,
}


async def review(session: Session, root: Root, arguments: Arguments) -> None:
    scope = arguments.scope(root)
    if root.hidden and scope is None:  # the user is browsing a request
        root = next((each for each in session.roots.values() if each.owner is root), root)
    scope = scope or root.scope
    if is_taken(session, root):
        return
    if scope.kind == "pr":
        await _review_request(session, root.owner or root, scope, arguments)
        return
    root = root.owner or root
    if root.hidden:
        await leave(session, root)
    run = await _review(session, root, scope, arguments)
    if run and run.nothing_changed and run.scope == Scope():
        await _offer_committed_work(session, root, arguments)


async def leave(session: Session, owner: Root) -> None:
    """Remove the request's checkout, and bring the user's own findings back."""
    for root in [each for each in session.roots.values() if each.owner is owner]:
        cancel(root)
        await session.release(root)
    owner.hidden = False
    session.publish(owner)


async def _review(session: Session, root: Root, scope: Scope, arguments: Arguments) -> Run | None:
    if is_taken(session, root):
        return None
    flags = {name: arguments.text(name) for name in ("provider", "model", "depth")}
    focus, fresh = arguments.text("focus"), arguments.flag("fresh")
    buffers = {file: document.rows for file, document in root.buffers().items()}

    async def work(emit: Emit, choose: Choose) -> "Result":
        from review_lsp.service import reviewing

        order = reviewing.Order(scope, session.overrides(**flags), focus, fresh, buffers, root.checkout)
        return await reviewing.review(root.project, order, emit, choose)

    async with take_slot(session, root, "AI review") as slot:
        try:
            result = await slot.perform(work)
        except Exception as error:
            run = root.aside = _unstarted(scope, error)
        else:
            run = result.run
            if run.scope.kind != "commit" and not run.scope.paths:
                root.scope = run.scope
            root.aside = run if run.nothing_changed else None
            if not run.nothing_changed:
                root.unsaved = None if result.saved else result
                await root.load(session.settings, result)
                session.publish(root)
        if not (run.nothing_changed and run.scope == Scope()):
            _announce(slot, run)
    return run


def _unstarted(scope: Scope, error: Exception) -> Run:
    if isinstance(error, StoppedError):
        return Run(scope, Outcome.CANCELLED, ("The review was cancelled.",))
    if not isinstance(error, ReviewError):
        logger.error("The review failed", exc_info=error)
    return Run(scope, Outcome.FAILED, (wording.cause_of(error),))


def _announce(slot: Slot, run: Run) -> None:
    session, root = slot.session, slot.root
    report = told_report(root, root.report())
    headline = wording.headline(report)
    text = " ".join(filter(None, (headline, wording.changes(report), *run.notes)))
    session.client.log(root.uri, f"{text} {wording.footer(run)}" if run.provider else text)
    paid = f" ({wording.payer(run)})" if run.model and run.outcome is Outcome.COMPLETE else ""
    kind = types.MessageType.Warning if root.unsaved and run.outcome is Outcome.COMPLETE else _KINDS[run.outcome]
    slot.tell(f"{'AI review: ' * (run.outcome is Outcome.COMPLETE)}{text}{paid}", kind)


async def _offer_committed_work(session: Session, root: Root, arguments: Arguments) -> None:
    from review_lsp.config import Configuration
    from review_lsp.service.snapshots import committed_work

    offers = await asyncio.to_thread(lambda: committed_work(root.project, Configuration.load(*session.overrides())))
    if not offers:
        session.client.tell("AI review: Nothing changed: the working tree has no difference to review.")
        return
    question, instead = "Nothing changed in the working tree. Review instead:", f"use the action “{RUN_ON_BRANCH}”"
    if chosen := await session.client.choose(question, list(offers), instead):
        await _review(session, root, offers[chosen], arguments)


async def _review_request(session: Session, owner: Root, scope: Scope, arguments: Arguments) -> None:
    async def open_it(emit: Emit, choose: Choose) -> "Checkout | None":
        from review_lsp.service.snapshots import check_out, open_requests

        ref = scope.ref
        if ref is None:
            emit(Stage("Listing the open requests"))
            listed = await open_requests(owner.project)
            if not listed:
                raise UsageError("This repository has no open pull or merge request.")
            labels = {f"#{each.number} {shorten(each.title, 70)} ({each.author})": each.url for each in listed}
            if (ref := labels.get(await choose("Review which request?", list(labels)) or "")) is None:
                return None
        emit(Stage(f"Fetching request {ref}"))
        return await check_out(owner.project, replace(scope, ref=ref))

    await leave(session, owner)
    if is_taken(session, owner):
        return
    async with take_slot(session, owner, "AI review") as slot:
        try:
            checkout = await slot.perform(open_it)
        except Exception as error:
            owner.aside = _unstarted(scope, error)
            _announce(slot, owner.aside)
            return
    if checkout is None:
        return
    project = checkout.project
    root = Root(project, project.root, session.documents.values, session.files, checkout=checkout, owner=owner)
    owner.hidden = True
    session.publish(owner)
    await session.adopt(root)
    run = None if owner.stopping else await _review(session, root, root.scope, arguments)
    if run is None or run.outcome is Outcome.CANCELLED:
        await leave(session, owner)


async def ask(session: Session, root: Root, at: Placed, question: str) -> None:
    if is_taken(session, root):
        return
    buffers = {file: document.rows for file, document in root.buffers().items()}
    scope = root.board.scope_of(at.finding)

    async def work(emit: Emit, choose: Choose) -> "tuple[Answer, Run]":
        from review_lsp.service import reviewing

        order = reviewing.Order(scope, session.overrides(), buffers=buffers, checkout=root.checkout)
        return await reviewing.ask(root.project, at.finding, question, order, emit, choose)

    async with take_slot(session, root, "AI review: asking") as slot:
        try:
            answer, run = await slot.perform(work)
        except StoppedError:
            slot.tell("The question was cancelled.")
            return
        await session.reload(root)
        if answer not in (answers := root.board.answers.setdefault(at.finding.id, [])):
            answers.append(answer)
        session.client.log(root.uri, f"{wording.payer(run)} · {run.usage}")
        slot.tell(" ".join((shorten(answer.text, 400), "(The answer is now in the hover.)", *run.notes)))
