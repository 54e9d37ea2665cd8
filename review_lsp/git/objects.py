"""Reading trees and blobs, and writing new ones into a private folder beside the repository's."""

import contextlib
import hashlib
import os
import re
import subprocess
import threading
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from review_lsp.core.errors import ReviewError
from review_lsp.git.repository import Session

MOST_FILE_BYTES = 4 * 2**20
TOO_LARGE = f"larger than {MOST_FILE_BYTES // 2**20} MB"

FILE, PROGRAM, SYMLINK, FOLDER, SUBMODULE = "100644", "100755", "120000", "40000", "160000"


class Entry(NamedTuple):
    mode: str
    id: str

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


class UnreadableError(ReviewError):
    """The message says why, as a phrase."""


class MissingError(UnreadableError):
    pass


class Objects:
    def __init__(self, session: Session, scratch: Path) -> None:
        self.folder = scratch / "objects"
        (self.folder / "info").mkdir(parents=True)
        (scratch / "empty").mkdir()
        self._hash_name = session.repository.hash_name
        width = hashlib.new(self._hash_name).digest_size
        self._entry = re.compile(rb"(\d+) ([^\0]+)\0(.{%d})" % width, re.DOTALL)
        self._trees: dict[str, dict[str, Entry]] = {}
        self._lock = threading.Lock()
        self._stack = contextlib.ExitStack()
        self._reader: subprocess.Popen[bytes] | None = None
        # With no work tree or index in sight, no attribute of the repository changes an answer.
        self.git = replace(session.git, cwd=scratch / "empty").using(
            GIT_OBJECT_DIRECTORY=self.folder, GIT_WORK_TREE=scratch / "empty", GIT_INDEX_FILE=scratch / "none"
        )
        self.borrow(session.repository.objects)
        self.empty_tree = self._write_tree({})

    def borrow(self, objects: Path) -> None:
        with (self.folder / "info" / "alternates").open("ab") as alternates:
            alternates.write(os.fsencode(objects.as_posix()) + b"\n")
        self.close()

    def close(self) -> None:
        self._stack.close()
        self._reader = None

    def blob(self, name: str) -> bytes:
        return self._read(name, MOST_FILE_BYTES)

    def tree_of(self, commit: str | None) -> str:
        return self._read(commit).split(maxsplit=2)[1].decode() if commit else self.empty_tree

    def parents_of(self, commit: str) -> list[str]:
        header = self._read(commit).partition(b"\n\n")[0]
        return [parent.decode() for parent in re.findall(rb"^parent (\w+)$", header, re.MULTILINE)]

    def entries(self, tree: str) -> dict[str, Entry]:
        if tree not in self._trees:
            self._trees[tree] = {
                os.fsdecode(name): Entry(mode.decode().lstrip("0"), raw.hex())
                for mode, name, raw in self._entry.findall(self._read(tree))
            }
        return self._trees[tree]

    def find(self, tree: str, path: str) -> Entry | None:
        entry: Entry | None = Entry(FOLDER, tree)
        for name in path.split("/") if path else ():
            entry = self.entries(entry.id).get(name) if entry and entry.mode == FOLDER else None
        return entry

    def edit(self, tree: str, edits: Mapping[str, Entry | None]) -> str:
        """The tree with these paths set or removed. Only the folders on their way are rewritten."""
        if not edits:
            return tree
        entries = dict(self.entries(tree))
        below: dict[str, dict[str, Entry | None]] = {}
        for path, entry in edits.items():
            name, _, rest = path.partition("/")
            if rest:
                below.setdefault(name, {})[rest] = entry
            elif entry:
                entries[name] = entry
            else:
                entries.pop(name, None)
        for name, inner in below.items():
            if edits.get(name):  # a file has taken the folder's place
                continue
            had = entries.pop(name, None)
            folder = self.edit(had.id if had and had.mode == FOLDER else self.empty_tree, inner)
            if folder != self.empty_tree:
                entries[name] = Entry(FOLDER, folder)
        return self._write_tree(entries)

    def write(self, kind: str, content: bytes) -> str:
        data = b"%s %d\0%s" % (kind.encode(), len(content), content)
        name = hashlib.new(self._hash_name, data, usedforsecurity=False).hexdigest()
        path = self.folder / name[:2] / name[2:]
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(zlib.compress(data, 0))
        return name

    def _write_tree(self, entries: dict[str, Entry]) -> str:
        # Git sorts a folder as if its name ended in a slash.
        rows = sorted((os.fsencode(name) + b"/" * (e.mode == FOLDER), e) for name, e in entries.items())
        content = b"".join(b"%s %s\0%s" % (e.mode.encode(), n.rstrip(b"/"), bytes.fromhex(e.id)) for n, e in rows)
        name = self.write("tree", content)
        self._trees[name] = entries
        return name

    def _read(self, name: str, most_bytes: int | None = None) -> bytes:
        with self._lock:
            if self._reader is None:
                self._reader = self._stack.enter_context(self.git.start("cat-file", "--batch"))
            assert self._reader.stdin and self._reader.stdout
            with contextlib.suppress(OSError):
                self._reader.stdin.write(name.encode() + b"\n")
                self._reader.stdin.flush()
            header = self._reader.stdout.readline().split()
            if len(header) != 3:
                if not header:  # some versions of git end where others answer "missing"
                    self.close()
                raise MissingError(f"its content ({name[:12]}) is not in this clone")
            size = int(header[2])
            if most_bytes and size > 8 * most_bytes:
                self.close()  # quicker than reading past it
                raise UnreadableError(TOO_LARGE)
            data = self._reader.stdout.read(size + 1)[:-1]
            if len(data) != size:
                self.close()
                raise MissingError("git ended while reading it")
            if most_bytes and size > most_bytes:
                raise UnreadableError(TOO_LARGE)
            return data
