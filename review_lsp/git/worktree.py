"""The index or the working tree as a git tree: HEAD's, edited where `git status` says it differs."""

import os
import stat
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from review_lsp.core.errors import UsageError
from review_lsp.core.text import Lines, comparable, decode, is_lossy, split_rows, without_last_row
from review_lsp.git.command import GitError, split_fields
from review_lsp.git.objects import (
    FILE,
    MOST_FILE_BYTES,
    PROGRAM,
    SUBMODULE,
    SYMLINK,
    TOO_LARGE,
    Entry,
    Objects,
)
from review_lsp.git.repository import Session

MOST_CHANGED_FILES = 10_000
_ABSENT = "000000"


@dataclass(frozen=True)
class Overlay:
    """What the caller knows about the working tree that git does not."""

    buffers: Mapping[str, Lines] = field(default_factory=dict)  # the editor's rows, by path
    refuse: Callable[[str], str | None] = lambda path: None  # why an untracked file must not be read
    wanted: Callable[[str], bool] = lambda path: True

    def below(self, folder: str) -> "Overlay":
        prefix = folder + "/"
        inner = {path.removeprefix(prefix): rows for path, rows in self.buffers.items() if path.startswith(prefix)}
        return Overlay(inner, self.refuse, lambda path: self.wanted(prefix + path))


@dataclass
class Captured:
    head: str | None
    tree: str
    left_out: dict[str, str]


def capture(session: Session, objects: Objects, overlay: Overlay | None) -> Captured:
    """The working tree, or with no overlay the index."""
    try:
        return _Capture(session, objects, overlay).run()
    except GitError:  # a build tool may have removed a file between the listing and the reading
        return _Capture(session, objects, overlay).run()


def refuse_if_too_many(paths: list[str]) -> None:
    if len(paths) > MOST_CHANGED_FILES:
        folder, count = Counter(path.partition("/")[0] for path in paths).most_common(1)[0]
        raise UsageError(
            f"{len(paths):,} files have changed ({count:,} in {folder}), and the limit is {MOST_CHANGED_FILES:,}. "
            "Add what is not yours to .gitignore, or name the paths to review."
        )


class _Capture:
    def __init__(self, session: Session, objects: Objects, overlay: Overlay | None) -> None:
        self.session, self.objects, self.root = session, objects, session.repository.root
        self.staged_only, self.overlay = overlay is None, overlay or Overlay()
        self.edits: dict[str, Entry | None] = {}
        self.dirty: dict[str, str | None] = {}  # the mode that git sees; None for an untracked file
        self.left_out: dict[str, str] = {}

    def run(self) -> Captured:
        head = self._read_status()
        tree = self.objects.tree_of(head)
        if len(self.dirty) > MOST_CHANGED_FILES:
            self.dirty = {path: mode for path, mode in self.dirty.items() if self.overlay.wanted(path)}
            refuse_if_too_many(list(self.dirty))
        unsaved = self._unsaved(tree)
        for path, name in self.session.filtered([*self.dirty, *unsaved]).items():
            self.left_out[path] = f"git filter `{name}` applies, and filters are never run"
        self._hash({path: mode for path, mode in self.dirty.items() if path not in self.left_out})
        for path, text in unsaved.items():
            if path not in self.left_out:
                had = self.edits.get(path) or self.objects.find(tree, path)
                self.edits[path] = Entry(had.mode if had and had.is_file else FILE, self.objects.write("blob", text))
        return Captured(head, self.objects.edit(tree, self.edits), self.left_out)

    def _read_status(self) -> str | None:
        head = None
        untracked = f"--untracked-files={'no' if self.staged_only else 'all'}"
        status = (
            "status",
            "--porcelain=v2",
            "-z",
            "--branch",
            "--no-ahead-behind",
            "--no-renames",
            untracked,
        )
        for record in split_fields(self.session.git.run(*status, "--ignore-submodules=dirty")):
            if record.startswith("# branch.oid ") and not record.endswith(")"):
                head = record.rpartition(" ")[2]
            elif record[0] == "1":
                _, state, _, _, index_mode, mode, _, name, path = record.split(" ", 8)
                if state[0] != ".":
                    self.edits[path] = None if index_mode == _ABSENT else Entry(index_mode, name)
                if state[1] != "." and not self.staged_only:
                    self._note_dirty(path, mode)
            elif record[0] == "u":  # unmerged, so the index has no one version of it
                fields = record.split(" ", 10)
                self._note_dirty(fields[10], fields[6])
            elif record[0] == "?" and record.endswith("/"):
                self.left_out[record[2:-1]] = "a nested repository that is not a submodule"
            elif record[0] == "?":
                self.dirty[record[2:]] = None
        return head

    def _note_dirty(self, path: str, mode: str) -> None:
        if mode == _ABSENT:
            self.edits[path] = None
        elif mode != SUBMODULE:
            self.dirty[path] = mode

    def _unsaved(self, tree: str) -> dict[str, bytes]:
        unsaved = {}
        for path, rows in self.overlay.buffers.items():
            file = self.root / path
            if file.resolve() != file or self._in_inner_repository(file) or _is_saved(file, rows):
                continue
            text = "\n".join(rows).encode(errors="replace")
            tracked = self.objects.find(tree, path) is not None
            reason = TOO_LARGE if len(text) > MOST_FILE_BYTES else None if tracked else self.overlay.refuse(path)
            # An editor keeps the buffer of a file that was deleted or renamed under it.
            if reason:
                self.left_out[path] = reason
            elif file.exists() or (not tracked and path not in self.edits and text.strip()):
                unsaved[path] = text
        ignored = self.session.ignored(list(unsaved)) if unsaved else set()
        return {path: text for path, text in unsaved.items() if path not in ignored}

    def _in_inner_repository(self, file: Path) -> bool:
        parts = file.relative_to(self.root).parts
        inner = (self.root.joinpath(*parts[:depth], ".git") for depth in range(1, len(parts)))
        return ".git" in parts or any(map(os.path.exists, inner))

    def _hash(self, files: dict[str, str | None]) -> None:
        modes = {}
        for path, mode in files.items():
            file = os.path.join(self.root, path)
            try:
                status = os.lstat(file)
            except FileNotFoundError:
                self.edits[path] = None
                continue
            if stat.S_ISLNK(status.st_mode):
                self.edits[path] = Entry(SYMLINK, self.objects.write("blob", os.fsencode(os.readlink(file))))
            elif mode is None and (reason := self.overlay.refuse(path)):
                self.left_out[path] = reason
            elif status.st_size > MOST_FILE_BYTES:
                self.left_out[path] = TOO_LARGE
            elif not stat.S_ISREG(status.st_mode) or not os.access(file, os.R_OK):
                self.left_out[path] = "not a readable file"
            else:
                modes[path] = mode or (PROGRAM if status.st_mode & stat.S_IXUSR else FILE)
        if modes:
            git = self.session.git.using(GIT_OBJECT_DIRECTORY=self.objects.folder)
            names = git.run("hash-object", "-w", "--stdin-paths", stdin=b"".join(map(_quoted, modes)))
            for (path, mode), name in zip(modes.items(), names.decode().split(), strict=True):
                self.edits[path] = Entry(mode, name)


def _quoted(path: str) -> bytes:
    """One line in C's quoting, since `hash-object` has no -z."""
    escaped = os.fsencode(path).replace(b"\\", b"\\\\").replace(b'"', b'\\"')
    return b'"%s"\n' % escaped.replace(b"\n", b"\\n").replace(b"\r", b"\\r")


def _is_saved(file: Path, rows: Lines) -> bool:
    try:
        if not file.is_file() or file.stat().st_size > MOST_FILE_BYTES:
            return file.exists()
        text = decode(file.read_bytes())
    except OSError:
        return True
    if "\0" in text:  # an editor's rendering of a binary or UTF-16 file is not its content
        return True
    saved, typed = ("\n".join(without_last_row(each)) for each in (split_rows(text), rows))
    return comparable(saved, is_lossy(text)) == comparable(typed, is_lossy(text))
