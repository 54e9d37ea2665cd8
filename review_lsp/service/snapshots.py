"""From the scope that a user names to its snapshot, without blocking and with nothing left behind."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

from review_lsp import hosts
from review_lsp.config import Configuration
from review_lsp.core.errors import UsageError
from review_lsp.core.events import Choose
from review_lsp.core.runs import Scope
from review_lsp.core.text import Lines
from review_lsp.git.bases import merge_base, named_commit, possible_bases, unpushed_base
from review_lsp.git.command import Processes
from review_lsp.git.repository import Session
from review_lsp.git.scopes import open_snapshot
from review_lsp.git.snapshot import Snapshot
from review_lsp.git.worktree import Overlay
from review_lsp.review.secrets import why_secret
from review_lsp.service.project import Project
from review_lsp.system.tasks import uninterrupted

T = TypeVar("T")

UNPUSHED = "@{upstream}"


async def stoppable(processes: Processes, work: Callable[[], T]) -> T:
    """Run in a thread. On cancel, stop its processes and let it end, so that it cleans up after itself."""
    return await uninterrupted(asyncio.to_thread(work), processes.stop)


@dataclass(frozen=True)
class Checkout:
    """A pull request on disk. It lasts until `close`."""

    project: Project
    request: hosts.Request
    _stack: contextlib.ExitStack

    def close(self) -> None:
        self._stack.close()


async def check_out(owner: Project | None, scope: Scope) -> Checkout:
    processes, stack = Processes(), contextlib.ExitStack()
    repository = owner.repository if owner else None
    try:
        opening = hosts.open_request(scope.ref or "", repository, scope.diff_only, processes)
        request = await stoppable(processes, lambda: stack.enter_context(opening))
        project = Project.of_request(request.repository, replace(scope, ref=request.name), owner)
    except BaseException:
        stack.close()
        raise
    return Checkout(project, request, stack)


async def open_requests(project: Project) -> list[hosts.Listed]:
    processes = Processes()
    return await stoppable(processes, lambda: hosts.list_requests(project.repository, processes))


@contextlib.asynccontextmanager
async def snapshot_of(
    project: Project,
    scope: Scope,
    buffers: Mapping[str, Lines],
    configuration: Configuration,
    choose: Choose,
    checkout: Checkout | None = None,
) -> AsyncIterator[tuple[Scope, Snapshot]]:
    """The scope comes back with its ref made definite."""
    processes = Processes()
    with contextlib.ExitStack() as stack:
        session = await stoppable(processes, lambda: project.repository.open(processes))
        if scope.kind == "commit":
            scope = replace(scope, ref=named_commit(session, scope.ref or "HEAD")[:12])
        elif scope.kind == "base":
            scope = replace(scope, ref=await _base(session, project, scope.ref, configuration, choose))
        commits = (checkout.request.base, checkout.request.head) if checkout else None

        def take() -> Snapshot:
            overlay = Overlay(buffers, why_secret, scope.covers)
            snapshot = stack.enter_context(open_snapshot(session, scope, overlay, commits))
            if checkout:
                request = checkout.request
                snapshot.intent, snapshot.missing, snapshot.notes = request.intent, request.withheld, request.notes
            _require_paths(snapshot, scope)
            return snapshot

        try:
            yield scope, await stoppable(processes, take)
        finally:
            processes.stop()


def committed_work(project: Project, configuration: Configuration) -> dict[str, Scope]:
    """What a clean tree still has to review, by its label."""
    session = project.repository.open()
    offers = {}
    with contextlib.suppress(UsageError):
        bases, head = _bases(session, project, configuration), session.commit("HEAD")
        if ahead := [base for base in bases if merge_base(session, base) != head]:
            only = ahead[0] if len(bases) == 1 else None
            offers[f"The branch, against {only}" if only else "The branch"] = Scope("base", only)
        if (upstream := unpushed_base(session)) and [upstream] != bases:
            offers[f"Unpushed commits, against {upstream}"] = Scope("base", upstream)
    return offers


def _bases(session: Session, project: Project, configuration: Configuration) -> list[str]:
    own = project.own_settings()
    trusted = configuration.sources(own)["base"] == configuration.sources()["base"]
    return possible_bases(session, configuration.settings(own).base, trusted)


async def _base(
    session: Session, project: Project, named: str | None, configuration: Configuration, choose: Choose
) -> str:
    if named == UNPUSHED:
        if upstream := unpushed_base(session):
            return upstream
        raise UsageError("This branch has no unpushed commits, or no upstream branch.")
    bases = [named] if named else _bases(session, project, configuration)
    if not bases:
        raise UsageError("No other branch was found to compare with. Name a base, as in `--base REF`.")
    chosen = bases[0] if len(bases) == 1 else await choose("Which branch is this work based on?", bases)
    if chosen is None:
        raise UsageError(f"The base could be any of {', '.join(bases)}. Name one, as in `--base {bases[0]}`.")
    return chosen


def _require_paths(snapshot: Snapshot, scope: Scope) -> None:
    for path in scope.paths:
        left_out = any(Scope(paths=(path,)).covers(each) for each in snapshot.left_out | snapshot.missing)
        if not (left_out or snapshot.entry(path) or snapshot.entry(path, "old")):
            raise UsageError(f"{path} is not in the {replace(scope, paths=())}. Is it misspelt, or ignored by git?")
