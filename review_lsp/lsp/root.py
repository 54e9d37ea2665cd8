"""One repository as the editor sees it: its findings on the present text. Only the event loop changes it."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from review_lsp.core.board import Board, Report, ranked
from review_lsp.core.events import Found
from review_lsp.core.findings import Finding
from review_lsp.core.runs import Run, Scope
from review_lsp.core.text import Lines, split_lines
from review_lsp.core.tracker import Placed, Tracker
from review_lsp.lsp.documents import Document, line_end_of
from review_lsp.lsp.files import Files
from review_lsp.lsp.worker import Worker

if TYPE_CHECKING:
    from review_lsp.config import Settings
    from review_lsp.service.project import Project, Result
    from review_lsp.service.snapshots import Checkout

Stamp = tuple[int, int, int] | None


def _stamp(path: Path) -> Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


@dataclass(frozen=True)
class _OnDisk:
    stamp: Stamp
    lines: Lines | None
    line_end: str | None


@dataclass(eq=False)
class Root:
    project: "Project"
    spelled: Path  # the editor's name for the root, which may go through a symlink
    documents: Callable[[], Iterable[Document]]
    files: Files
    board: Board = field(default_factory=lambda: Board(None, Tracker({}, lambda file: None)))
    placed: dict[str, list[Placed]] = field(default_factory=dict)  # by the finding's present file
    scope: Scope = field(default_factory=Scope)  # what a review with no scope reviews
    stage: str | None = None  # set while a review runs
    stopping: bool = False
    worker: Worker[Any] | None = None
    aside: Run | None = None  # a last run that replaced no findings: it could not start, or had nothing to read
    unsaved: "Result | None" = None
    checkout: "Checkout | None" = None
    owner: "Root | None" = None  # of a checkout: the repository that it was opened from
    hidden: bool = False  # while the user browses a request
    published: dict[str, str] = field(default_factory=dict)  # the file of each URI that has diagnostics
    _copies: dict[str, Path] = field(default_factory=dict)
    _disk: dict[str, _OnDisk] = field(default_factory=dict)
    _store_stamp: Stamp = None
    _loading: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def uri(self) -> str:
        return self.spelled.as_uri()

    def file_at(self, path: Path) -> str | None:
        root = self.project.root
        return "/".join(path.parts[len(root.parts) :]) if path.is_relative_to(root) else None

    def buffers(self) -> dict[str, Document]:
        """An editor keeps the buffer of a file that was renamed or deleted under it. That one is left out."""
        named = ((self.file_at(document.path), document) for document in self.documents())
        return {file: document for file, document in named if file and not document.orphaned}

    def report(self) -> Report:
        return Report(self.board, ranked(at for placed in self.placed.values() for at in placed))

    def find(self, name: object) -> Placed | None:
        return next((at for placed in self.placed.values() for at in placed if at.finding.id == name), None)

    def shown_at(self, path: Path) -> list[Placed]:
        if self.hidden:
            return []
        if self.files.holds(path):
            found = [at for placed in self.placed.values() for at in placed if self.copy_of(at) == path]
        else:
            found = [at for at in self.placed.get(self.file_at(path) or "", ()) if not at.on_copy]
        return [at for at in found if self.board.is_shown(at.finding)]

    def copy_of(self, at: Placed) -> Path | None:
        return self._copies.get(_copy_name(at.finding)) if at.on_copy else None

    def line_end(self, file: str) -> str | None:
        return self._disk[file].line_end if file in self._disk else None

    def edited(self, document: Document) -> str | None:
        """The file whose findings have moved, if any."""
        file = self.file_at(document.path)
        if file is None or file not in self._disk or document.orphaned:
            return None
        self.board.tracker.update(file, document.lines)
        self._place([file])
        return file

    def closed(self, document: Document) -> None:
        """The next `sync` reads the file from disk."""
        self._disk.pop(self.file_at(document.path) or "", None)

    async def load(self, settings: "Settings", latest: "Result | None" = None) -> None:
        async with self._loading:
            rows = {file: (document.rows, document.lines) for file, document in self.buffers().items()}
            disk: dict[str, _OnDisk] = {}

            def read(file: str) -> Lines | None:
                disk[file] = self._read(file)
                return rows[file][1] if file in rows else disk[file].lines

            def load() -> tuple[Stamp, Board]:
                stamp = _stamp(self.project.store.path)
                board = self.project.board(settings, latest, read)
                for span in board.spans():
                    board.tracker.locate(span)
                self._write_copies(board, board.everything())
                return stamp, board

            self._store_stamp, self.board = await asyncio.to_thread(load)
            self._disk = disk
            for file, document in self.buffers().items():  # the user typed on meanwhile
                if file in disk and document.rows is not rows.get(file, (None,))[0]:
                    self.board.tracker.update(file, document.lines)
            self.placed = {}
            self._place(None)

    async def add(self, found: Found) -> set[str]:
        """A finding of the running review. Returns the files whose findings have changed."""
        async with self._loading:
            self.board.tracker.versions |= {version.name: version for version in found.versions}
            await self._read_changed({span.file for span in found.finding.spans} - self._disk.keys())
            if any(version.text is not None for version in found.versions):
                await asyncio.to_thread(self._write_copies, self.board, [found.finding])
            name, earlier = found.finding.id, self.board.findings.get(found.finding.id)
            self.board.findings[name] = found.finding
            files = {self.board.tracker.file_of(each.span) for each in (found.finding, earlier) if each}
            for file in files:
                self.placed[file] = [at for at in self.placed.get(file, ()) if at.finding.id != name]
            if at := self.board.place(found.finding):
                self.placed[self.board.tracker.file_of(found.finding.span)].append(at)
            return files

    async def store_has_changed(self) -> bool:
        return await asyncio.to_thread(_stamp, self.project.store.path) != self._store_stamp

    async def sync(self) -> tuple[set[str], bool]:
        """Follow changes on disk. Returns the changed files, and whether any has vanished or returned."""
        async with self._loading:
            tracker, before = self.board.tracker, dict(self._disk)
            changed = await self._read_changed({tracker.file_of(span) for span in self.board.spans()} | before.keys())
            self._place(changed)
            exists = ((before[file].stamp is None, self._disk[file].stamp is None) for file in changed & before.keys())
            return changed, any(was != now for was, now in exists)

    async def _read_changed(self, files: set[str]) -> set[str]:
        if not files:
            return set()
        known, root = dict(self._disk), self.project.root

        def read() -> dict[str, _OnDisk]:
            changed = (file for file in files if file not in known or known[file].stamp != _stamp(root / file))
            return {file: self._read(file) for file in changed}

        fresh = await asyncio.to_thread(read)
        for document in self.documents() if fresh else ():
            if (file := self.file_at(document.path)) in fresh.keys() & known.keys() and file:
                document.orphaned = fresh[file].stamp is None
        buffers = self.buffers() if fresh else {}
        for file, on_disk in fresh.items():
            self.board.tracker.update(file, buffers[file].lines if file in buffers else on_disk.lines)
        self._disk |= fresh
        return set(fresh)

    def _read(self, file: str) -> _OnDisk:
        stamp, text = _stamp(self.project.root / file), self.project.text(file)
        return _OnDisk(stamp, None if text is None else split_lines(text), line_end_of(text or ""))

    def _write_copies(self, board: Board, findings: Iterable[Finding]) -> None:
        for finding in findings:
            version, name = board.tracker.versions.get(finding.span.version), _copy_name(finding)
            if version and version.text is not None and name not in self._copies:
                self._copies[name] = self.files.write(name, version.text, read_only=True)

    def _place(self, files: Iterable[str] | None) -> None:
        wanted = None if files is None else set(files)
        placed = defaultdict(list)
        for finding in self.board.everything():
            file = self.board.tracker.file_of(finding.span)
            if (wanted is None or file in wanted) and (at := self.board.place(finding)):
                placed[file].append(at)
        kept = {} if wanted is None else {file: each for file, each in self.placed.items() if file not in wanted}
        self.placed = kept | placed


def _copy_name(finding: Finding) -> str:
    return f"reviewed/{finding.span.version[:8]}/{finding.span.file}"
