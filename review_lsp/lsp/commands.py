"""The server's commands. Each takes one optional object; `uri` says which repository is meant."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

from lsprotocol import types

from review_lsp.core.errors import UsageError
from review_lsp.core.text import counted
from review_lsp.core.tracker import Placed
from review_lsp.lsp import clipboard, reviews, slot
from review_lsp.lsp.arguments import Arguments
from review_lsp.lsp.documents import path_of
from review_lsp.lsp.presentation import Presenter, told_report
from review_lsp.lsp.root import Root
from review_lsp.lsp.session import Session
from review_lsp.lsp.worker import Worker
from review_lsp.report import markdown


async def _root(session: Session, arguments: Arguments) -> Root:
    uri = arguments.text("uri")
    path = path_of(uri) if uri else None
    if path and session.files.holds(path):
        uri = next((root.uri for root in session.roots.values() if root.shown_at(path)), "")
    if uri:
        return await session.root_at(uri)
    for folder in session.folders():
        await session.discover(folder)
    roots = [root for root in session.roots.values() if not root.owner]
    if len(roots) == 1:
        return roots[0]
    if session.last_used and (used := session.roots_at(session.last_used.path)):
        return used[0]
    if roots:
        named = {str(root.spelled): root for root in roots}
        if chosen := await session.client.choose("Which repository?", list(named)):
            return named[chosen]
        raise UsageError("Several repositories are open. Open a file in the one that you mean.")
    for known in (*session.folders(), *session.documents):
        return await session.root_at(known)  # says why it is none
    raise UsageError("No folder is open. Open a file in a git repository.")


async def _browsed(session: Session, arguments: Arguments) -> Root:
    """The repository, or the request that is being browsed in its place."""
    root = await _root(session, arguments)
    return next((each for each in session.roots.values() if each.owner is root), root)


async def _finding(session: Session, arguments: Arguments) -> tuple[Root, Placed]:
    """By `id`, or the gravest at `uri` and `line`."""
    name, line = arguments.text("id"), arguments.get("line", int)
    first = await _browsed(session, arguments) if arguments.text("uri") or not session.roots else None
    for root in filter(None, (first, *session.roots.values())):
        if name and (at := root.find(name)):
            return root, at
        if not name and line and (path := path_of(arguments.text("uri"))):
            here = (at for at in root.shown_at(path) if at.line <= line <= at.end_line)
            if at := min(here, key=lambda at: at.finding.priority, default=None):
                return root, at
    raise UsageError(f"No finding has the id `{name}`." if name else "There is no finding here.")


async def run(session: Session, arguments: Arguments) -> None:
    async def find_and_review() -> None:
        await reviews.review(session, await _root(session, arguments), arguments)

    session.spawn(find_and_review())


async def cancel(session: Session, arguments: Arguments) -> None:
    """Every repository's, since stopping is always safe."""
    async with session.discovering:  # a review that was just asked for may still be finding its repository
        await asyncio.sleep(0)
    running = [root for root in session.roots.values() if root.stage is not None]
    for root in running:
        slot.cancel(root)
    if not running:
        session.client.tell("No review is running.")


async def clear(session: Session, arguments: Arguments) -> None:
    root = await _browsed(session, arguments)
    if root.owner:
        await reviews.leave(session, root.owner)
        return
    root.aside = root.unsaved = None
    await asyncio.to_thread(root.project.store.clear)
    await session.reload(root)
    session.send_status(root)


async def leave(session: Session, arguments: Arguments) -> None:
    root = await _browsed(session, arguments)
    if root.owner is None:
        raise UsageError("No pull request is open here.")
    await reviews.leave(session, root.owner)


async def copy(session: Session, arguments: Arguments) -> str | None:
    as_prompt = arguments.text("format") == "prompt"
    if arguments.text("id") or arguments.text("line"):
        root, at = await _finding(session, arguments)
        placed, text = [at], markdown.finding_markdown(at, root.board) + "\n"
    else:
        root = await _browsed(session, arguments)
        report = told_report(root, root.report())
        placed, text = report.shown, markdown.render(report)
    if not placed:
        session.client.tell("There are no findings to copy.")
        return None
    text = markdown.agent_prompt(placed, root.board) if as_prompt else text
    what = counted(len(placed), "finding")
    if session.client.has_plugin:
        session.client.notify("clipboard", text=text, message=f"Copied {what}.")
    elif await asyncio.to_thread(clipboard.copy_by_program, text):
        session.client.tell(f"Copied {what}.")
    else:
        sent = await asyncio.to_thread(clipboard.copy_by_terminal, text)
        path = await asyncio.to_thread(session.files.write, "findings.md", text)
        session.client.tell(
            f"Sent {what} to the terminal's clipboard, and to {path}" if sent else f"Wrote {what} to {path}"
        )
    return text


async def fix(session: Session, arguments: Arguments) -> None:
    root, at = await _finding(session, arguments)
    await session.refresh(root)
    at = root.find(at.finding.id) or at
    edit = Presenter(root, session.client).edit(at) if root.find(at.finding.id) else None
    if edit is None:
        raise UsageError(
            "The code has changed since this fix was written." if at.finding.fix else "This finding has no fix."
        )
    done = await session.client.server.workspace_apply_edit_async(types.ApplyWorkspaceEditParams(edit, "AI review fix"))
    if not done.applied:
        raise UsageError(f"The editor did not apply the fix: {done.failure_reason or 'the text has changed'}.")


async def dismiss(session: Session, arguments: Arguments) -> None:
    if arguments.flag("undo"):
        await _restore(session, await _browsed(session, arguments), arguments.text("id"))
        return
    root, at = await _finding(session, arguments)
    reason: str | None = arguments.text("reason")
    if arguments.flag("askReason"):
        reason = await session.client.input("Why dismiss it? Later reviews are told.")
    if reason is not None:
        versions = [v for span in at.finding.spans if (v := root.board.tracker.versions.get(span.version))]
        dismissal = await asyncio.to_thread(root.project.dismiss, at.finding, reason, versions)
        root.board.dismissals[at.finding.id] = dismissal
        session.publish(root)
        session.send_status(root)


async def _restore(session: Session, root: Root, name: str) -> None:
    dismissals = root.board.dismissals
    if not name:
        labels = {f"{d.finding.title} ({d.finding.span.file}, {each})": each for each, d in dismissals.items()}
        if not labels:
            raise UsageError("Nothing is dismissed.")
        name = labels.get(await session.client.choose("Bring back which finding?", list(labels)) or "", "")
        if not name:
            return
    await asyncio.to_thread(lambda: root.project.restore(root.project.finding(name)))
    root.board.dismissals.pop(name, None)
    session.publish(root)
    session.send_status(root)


async def ask(session: Session, arguments: Arguments) -> None:
    root, at = await _finding(session, arguments)
    if not (arguments.text("question") or session.client.has_plugin):
        raise UsageError("Give the question as the argument `question`.")

    async def put_question() -> None:
        if question := arguments.text("question") or await session.client.input(f"Ask about: {at.finding.title}"):
            await reviews.ask(session, root, at, question)

    session.spawn(put_question())


async def log(session: Session, arguments: Arguments) -> dict[str, str]:
    root = await _browsed(session, arguments)

    def write() -> tuple[str, Path]:
        from review_lsp.report.log import render_log

        text = render_log(root.project.store.log()) or "No review has run here yet.\n"
        return text, session.files.write("last-review.log", text)

    text, path = await asyncio.to_thread(write)
    if not session.client.has_plugin:
        session.client.tell(f"The last review's log is in {path}")
        if session.client.shows_documents:
            session.client.server.window_show_document(types.ShowDocumentParams(path.as_uri()))
    return {"text": text, "uri": path.as_uri()}


async def doctor(session: Session, arguments: Arguments) -> dict[str, object]:
    known = next(filter(None, map(path_of, (arguments.text("uri"), *session.folders(), *session.documents))), None)

    async def examine() -> dict[str, object]:
        from review_lsp.report.log import render_diagnosis
        from review_lsp.service.doctor import diagnose

        diagnosis = await diagnose(known or Path.cwd(), session.overrides(), arguments.flag("test"))
        return {"ok": diagnosis.ok, "text": render_diagnosis(diagnosis)}

    return await Worker(examine).result()


async def status(session: Session, arguments: Arguments) -> list[dict[str, object]]:
    for folder in session.folders():
        await session.discover(folder)
    return [Presenter(root, session.client).status() for root in session.roots.values()]


COMMANDS: dict[str, Callable[[Session, Arguments], Awaitable[object]]] = {
    f"review-lsp.{command.__name__}": command
    for command in (run, cancel, clear, copy, fix, dismiss, ask, log, leave, doctor, status)
}
