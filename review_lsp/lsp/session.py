"""The editor's documents, settings and repositories, and what is published for them."""

import asyncio
import contextlib
import logging
import os
from collections.abc import Coroutine, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lsprotocol import types
from pygls.uris import to_fs_path

from review_lsp.core.errors import ReviewError, UsageError
from review_lsp.core.tracker import Placed
from review_lsp.lsp.client import Client
from review_lsp.lsp.documents import Document, path_of
from review_lsp.lsp.files import Files
from review_lsp.lsp.presentation import Presenter
from review_lsp.lsp.root import Root
from review_lsp.lsp.worker import Worker
from review_lsp.report.wording import cause_of
from review_lsp.system.programs import work_tree_above

if TYPE_CHECKING:
    from review_lsp.config import Layer, Settings
    from review_lsp.service.project import Project

# Few editors watch files for a server, and none watches the git directory.
_POLL_SECONDS = 0.5
_STATUS_DELAY = 0.1
_EXIT_SECONDS = 3

logger = logging.getLogger(__name__)


class Session:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.files = Files()
        self.documents: dict[str, Document] = {}
        self.roots: dict[Path, Root] = {}
        self.workers: set[Worker[Any]] = set()
        self.editor_settings: dict[str, Any] = {}
        self.last_used: Document | None = None
        self._settings: Settings | None = None
        self.discovering = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()
        self._status_due: dict[Path, asyncio.TimerHandle] = {}

    @property
    def settings(self) -> "Settings":
        assert self._settings, "read before any finding is shown"
        return self._settings

    def overrides(self, **flags: object) -> "tuple[Layer, ...]":
        from review_lsp.config import Layer

        return Layer("editor settings", dict(self.editor_settings)), Layer("the command's arguments", flags)

    def spawn(self, work: Coroutine[Any, Any, object]) -> None:
        """Whatever goes wrong in it is told in one line, and the server goes on."""

        async def guarded() -> None:
            try:
                await work
            except Exception as error:
                self.report(error)

        task = asyncio.create_task(guarded())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def report(self, error: Exception) -> None:
        if not isinstance(error, ReviewError):
            logger.error("Unforeseen error", exc_info=error)
        self.client.fail(cause_of(error))

    # Settings and repositories

    async def start(self) -> None:
        self.spawn(self._poll())
        for uri in self.folders():
            await self.discover(uri)

    def folders(self) -> list[str]:
        workspace = self.client.server.workspace
        return list(workspace.folders) or [uri for uri in [workspace.root_uri] if uri]

    def take_settings(self, settings: object) -> None:
        given = settings.get("review-lsp", settings) if isinstance(settings, dict) else {}
        self.editor_settings = given if isinstance(given, dict) else {}

    async def configure(self, settings: object) -> None:
        earlier = self.editor_settings
        self.take_settings(settings)
        if self._settings or self.editor_settings != earlier:
            await self._read_settings()
            for root in list(self.roots.values()):
                root.board.lowest_priority = self.settings.lowest_priority
                root.board.show_uncertain = self.settings.show_uncertain
                self.publish(root)

    async def need_settings(self, quietly: bool = False) -> None:
        """They are read when there is first something to show, since pydantic is a fifth of our memory."""
        if self._settings is None:
            await self._read_settings(quietly)

    async def _read_settings(self, quietly: bool = False) -> None:
        """A wrong setting is told, and the last good ones go on showing the findings."""

        def read() -> "tuple[Settings, ReviewError | None]":
            from review_lsp.config import Configuration, Settings

            try:
                return Configuration.load(*self.overrides()).settings(), None
            except ReviewError as error:
                return self._settings or Settings(), error

        self._settings, error = await asyncio.to_thread(read)
        if error and not quietly:
            self.report(error)

    def roots_at(self, path: Path) -> list[Root]:
        """The innermost first."""
        found = [root for folder, root in self.roots.items() if path.is_relative_to(folder) or self.files.holds(path)]
        return sorted(found, key=lambda root: -len(root.project.root.parts))

    def shown_in(self, uri: str) -> tuple[Root | None, list[Placed]]:
        """The document's findings, and the repository that they, or else the document, belong to."""
        document = self.documents.get(uri)
        path = document.path if document else path_of(uri)
        found = [(root, root.shown_at(path)) for root in self.roots_at(path)] if path else []
        return max(found, key=lambda each: bool(each[1]), default=(None, []))

    async def discover(self, uri: str) -> None:
        """A folder that is no repository is an error only once a review is asked for."""
        path = path_of(uri)
        if path and not self.files.holds(path) and await asyncio.to_thread(work_tree_above, path):
            with contextlib.suppress(UsageError):
                await self.root_at(uri)

    async def root_at(self, uri: str) -> Root:
        path = path_of(uri)
        if path is None:
            raise UsageError("This buffer is not a file. Open one in a git repository.")
        async with self.discovering:
            folder = await asyncio.to_thread(work_tree_above, path)
            # A submodule belongs to the repository that is open around it.
            while folder and folder not in self.roots and self.roots_at(folder) and _is_submodule(folder):
                folder = work_tree_above(folder.parent)
            if folder in self.roots and folder:
                return self.roots[folder]

            def open_project() -> "Project":
                from review_lsp.service.project import Project

                project = Project.containing(path)
                project.sweep()
                return project

            project = await asyncio.to_thread(open_project)
            if project.root not in self.roots:
                await self.adopt(Root(project, _spelling(uri, project.root), self.documents.values, self.files))
            return self.roots[project.root]

    async def adopt(self, root: Root) -> None:
        self.roots[root.project.root] = root
        try:
            if await root.store_has_changed():
                await self.reload(root)
        except ReviewError as error:
            self.report(error)
        last = root.board.run
        root.scope = root.project.request or (last.scope if last and last.scope.kind == "base" else root.scope)
        self.send_status(root)

    async def release(self, root: Root) -> None:
        self.roots.pop(root.project.root, None)
        root.hidden = True
        if root.worker:
            root.worker.cancel()
        self.publish(root)
        self._forget_status_due(root)
        self.client.notify("closed", root=root.uri)
        if root.checkout:
            await asyncio.to_thread(root.checkout.close)

    async def reload(self, root: Root) -> None:
        await self.need_settings()
        await root.load(self.settings, root.unsaved)
        for notice in root.project.store.take_notices():
            self.client.warn(notice)
        self.publish(root)

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            for root in list(self.roots.values()):
                with contextlib.suppress(ReviewError):  # the next command that meets it will tell
                    await self.refresh(root)

    async def refresh(self, root: Root) -> None:
        changed, moved = await root.sync()
        # A running review writes to the store all the time, and its own findings are not there yet.
        if root.stage is None and (moved or await root.store_has_changed()):
            earlier = root.board.run
            await self.reload(root)
            if root.board.run != earlier:
                root.aside = None
        elif changed:
            self.publish(root, changed)

    # Documents

    def opened(self, params: types.DidOpenTextDocumentParams) -> None:
        if path := path_of(params.text_document.uri):
            document = self.documents[params.text_document.uri] = Document.opened(params.text_document, path)
            self._edited(document)
            self.spawn(self.discover(document.uri))

    def changed(self, params: types.DidChangeTextDocumentParams) -> None:
        if document := self.documents.get(params.text_document.uri):
            for change in params.content_changes:
                document.apply(change, self.client.encoding)
            document.version = params.text_document.version
            self._edited(document)

    def closed(self, params: types.DidCloseTextDocumentParams) -> None:
        if document := self.documents.pop(params.text_document.uri, None):
            for root in self.roots_at(document.path):
                root.closed(document)
                self.spawn(self.refresh(root))

    def _edited(self, document: Document) -> None:
        self.last_used = document
        for root in self.roots_at(document.path):
            if self.files.holds(document.path):
                self.publish(root)
            elif file := root.edited(document):
                self._forget_status_due(root)  # it can wait for a pause in the typing
                self.publish(root, [file])

    # Publishing

    def publish(self, root: Root, files: Iterable[str] | None = None) -> None:
        presenter = Presenter(root, self.client)
        wanted = None if files is None else set(files)
        diagnostics: dict[str, list[dict[str, Any]]] = {
            uri: [] for uri, file in root.published.items() if wanted is None or file in wanted
        }
        versions = {}
        for file in root.placed.keys() if wanted is None else wanted & root.placed.keys():
            own = presenter.file_uri(file)
            for at in root.placed[file]:
                if root.board.is_shown(at.finding) and not root.hidden:
                    uri = presenter.uri(at) if at.on_copy else own
                    diagnostics.setdefault(uri, []).append(presenter.diagnostic(at, self.settings))
                    root.published[uri] = file
                    versions[uri] = document.version if (document := presenter.document(at)) else None
        # Two spellings of a URI may be one file to the editor, so the empty lists go first.
        for uri, listed in sorted(diagnostics.items(), key=lambda each: bool(each[1])):
            if not listed:
                del root.published[uri]
            self.client.publish(uri, listed, versions.get(uri))
        if root.project.root not in self._status_due:
            # A long list takes milliseconds to send, so it is sent less often.
            delay = _STATUS_DELAY * (1 + len(root.board.findings) / 25)
            later = asyncio.get_running_loop().call_later(delay, self.send_status, root)
            self._status_due[root.project.root] = later

    def send_status(self, root: Root) -> None:
        self._forget_status_due(root)
        if self.client.has_plugin and root.project.root in self.roots:
            self.client.notify("status", **Presenter(root, self.client).status())

    def _forget_status_due(self, root: Root) -> None:
        if due := self._status_due.pop(root.project.root, None):
            due.cancel()

    def stop(self) -> None:
        """Stops the spending and removes what is temporary. Blocks, and may be called from any thread."""
        workers = list(self.workers)
        for worker in workers:
            worker.cancel()
        for worker in workers:
            worker.join(_EXIT_SECONDS)
        for root in list(self.roots.values()):
            if root.checkout:
                root.checkout.close()
        self.files.close()


def _is_submodule(folder: Path) -> bool:
    try:
        return "/modules/" in (folder / ".git").read_text(errors="replace")
    except OSError:
        return False


def _spelling(uri: str, root: Path) -> Path:
    given = Path(to_fs_path(uri) or root)
    return next((folder for folder in (given, *given.parents) if Path(os.path.realpath(folder)) == root), root)
