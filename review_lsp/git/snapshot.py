"""An immutable pair of trees, and everything that a review may ask of it."""

import os
import re
import tempfile
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from review_lsp.core.text import decode
from review_lsp.git.command import Git, GitError, join_paths, split_fields
from review_lsp.git.objects import FOLDER, Entry, Objects

Side = Literal["old", "new"]

SEARCH_SECONDS = 10
_MOST_OUTPUT_BYTES = 4 * 2**20
_HUNK = re.compile(rb"^(?:\+\+\+ .*?(\d+)\s*$|@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@)", re.MULTILINE)
_HIT = re.compile(rb"\w+:([^\0]+)\0(\d+)\0([^\n]{0,300})[^\n]*\n")


@dataclass(frozen=True, slots=True)
class Change:
    path: str
    old_path: str
    old: Entry | None
    new: Entry | None


class Hunk(NamedTuple):
    """Line indexes from 0; each stop is exclusive."""

    old_start: int
    old_stop: int
    new_start: int
    new_stop: int


class Hit(NamedTuple):
    file: str
    line: int
    text: str  # the start of the line, not masked


class Search(NamedTuple):
    hits: list[Hit]
    complete: bool
    unseen: int  # files whose content a partial clone does not have


@dataclass
class Snapshot:
    objects: Objects
    scratch: Path
    trees: dict[Side, str]
    policy: Side  # where rules and skip settings come from
    head: str = ""
    left_out: dict[str, str] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)  # changed files that a host did not give us
    notes: tuple[str, ...] = ()
    bases: dict[str, str] = field(default_factory=dict)  # the old commit of the root ("") and of submodules
    partial: bool = False
    intent: str = ""
    diff_only: bool = False
    _searchable: dict[str, tuple[str, int]] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @cached_property
    def changes(self) -> list[Change]:
        if self.trees["old"] == self.trees["new"]:
            return []
        diff = (
            "diff-tree",
            "-r",
            "-z",
            "--find-renames",
            "-l2000",
            "--ignore-submodules=none",
            *self.trees.values(),
        )
        if self.partial:  # counting lines downloads both sides of the change, at once and into our own folder
            replace(self.objects.git, online=True).run(*diff, "--numstat")
        fields = iter(split_fields(self.objects.git.run(*diff)))
        changes = []
        for record in fields:
            old_mode, new_mode, old_id, new_id, status = record[1:].split()
            old_path = next(fields)
            path = next(fields) if status[0] == "R" else old_path
            old = None if status == "A" else Entry(old_mode, old_id)
            changes.append(Change(path, old_path, old, None if status == "D" else Entry(new_mode, new_id)))
        return changes

    def entry(self, path: str, side: Side = "new") -> Entry | None:
        return self.objects.find(self.trees[side], path)

    def read(self, entry: Entry) -> bytes:
        return self.objects.blob(entry.id)

    def children(self, path: str, side: Side = "new") -> dict[str, Entry]:
        entry = self.entry(path, side)
        return self.objects.entries(entry.id) if entry and entry.mode == FOLDER else {}

    def hunks(self, pairs: Sequence[tuple[bytes, bytes]]) -> list[list[Hunk]]:
        """Diff decoded texts, so that neither line ends, attributes nor names play a part."""
        found: list[list[Hunk]] = [[] for _ in pairs]
        if not pairs:
            return found
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            for side, name in enumerate("ab"):
                os.mkdir(os.path.join(folder, name))
                for index, pair in enumerate(pairs):
                    Path(folder, name, str(index)).write_bytes(pair[side])
            output = self._outside(Path(folder)).run(
                *(
                    "diff",
                    "--no-index",
                    "--no-ext-diff",
                    "--no-textconv",
                    "--no-color",
                    "--no-renames",
                    "--text",
                ),
                *(
                    "--unified=0",
                    "--inter-hunk-context=0",
                    "--histogram",
                    "--output-indicator-new=>",
                    "a",
                    "b",
                ),
                ok=(0, 1),
            )
        for name, old_line, old_size, new_line, new_size in _HUNK.findall(output):
            if name:
                hunks = found[int(name)]
            else:
                hunks.append(Hunk(*_range(old_line, old_size), *_range(new_line, new_size)))
        return found

    def attributes(self, paths: list[str], names: Sequence[str]) -> dict[tuple[str, str], bool]:
        """Attributes that are set or unset, by path and name, as the policy side has them."""
        files = (f"{folder}.gitattributes" for folder in folders_above(paths))
        rows = [f"{e.mode} {e.id}\t{file}" for file in files if (e := self.entry(file, self.policy)) and e.is_file]
        if not rows:
            return {}
        git = self.objects.git.using(GIT_INDEX_FILE=self.scratch / "attributes")
        git.run("update-index", "-z", "--index-info", stdin=join_paths(rows))
        fields = split_fields(git.run("check-attr", "-z", "--cached", "--stdin", *names, stdin=join_paths(paths)))
        return {
            (path, name): value not in ("unset", "false")
            for path, name, value in zip(fields[::3], fields[1::3], fields[2::3], strict=True)
            if value != "unspecified"
        }

    def grep(
        self,
        pattern: str,
        path: str = "",
        side: Side = "new",
        endings: Sequence[str] = (),
        seconds: float = SEARCH_SECONDS,
    ) -> Search:
        """Below `path`, or in the files with these endings."""
        tree, unseen = self._present_part(self.trees[side])
        git, places = self.objects.git, [path] if path else []
        if endings and all(ending[1:].isalnum() for ending in endings):
            git, places = git.using(GIT_LITERAL_PATHSPECS="0"), [f"*{ending}" for ending in endings]
        output, complete = _grep(git, pattern, ("--no-recurse-submodules", tree, "--", *places), seconds)
        hits = [Hit(os.fsdecode(file), int(line), decode(text)) for file, line, text in _HIT.findall(output)]
        return Search(hits, complete, unseen)

    def matching(self, pattern: str, lines: Sequence[str]) -> set[int]:
        """Which of these lines the pattern matches, by the same engine as `grep`."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            Path(folder, "lines").write_bytes("\n".join(lines).encode())
            output, _ = _grep(self._outside(Path(folder)), pattern, ("--no-index", "--", "lines"))
        return {int(line) - 1 for line in re.findall(rb"^lines\0(\d+)\0", output, re.MULTILINE)}

    def history(self, path: str, first: int, last: int) -> str:
        """The commits behind these lines of the old side."""
        folder = max((each for each in self.bases if path.startswith(each)), key=len, default=None)
        if folder is None:
            return ""
        output, _ = self.objects.git.sample(
            *("log", "--no-patch", "--no-textconv", "--no-ext-diff", "--no-notes", "--max-count=6"),
            *("--date=short", "--format=%h %ad %B", f"-L{first},{last}:{path.removeprefix(folder)}"),
            *(self.bases[folder], "--"),
            most_bytes=_MOST_OUTPUT_BYTES,
            seconds=SEARCH_SECONDS,
        )
        return decode(output).strip()

    def _outside(self, folder: Path) -> Git:
        git = Git(folder, processes=self.objects.git.processes)
        return git.using(GIT_DIR=folder / "none", GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")

    def _present_part(self, tree: str) -> tuple[str, int]:
        """The tree without the files that a search would have to download."""
        if not self.partial:
            return tree, 0
        with self._lock:
            if tree not in self._searchable:
                listing = self.objects.git.run("rev-list", "--objects", "--quiet", "--missing=print", tree)
                absent = {line[1:] for line in listing.decode().split() if line.startswith("?")}
                rows = (row.split("\t", 1) for row in split_fields(self.objects.git.run("ls-tree", "-rz", tree)))
                removals = {path: None for about, path in rows if about.rpartition(" ")[2] in absent}
                self._searchable[tree] = self.objects.edit(tree, removals), len(removals)
            return self._searchable[tree]


def folders_above(paths: Iterable[str]) -> list[str]:
    """Every folder from the root ("") down to each path, with its closing slash."""
    folders = {""}
    for path in paths:
        while (path := path.rpartition("/")[0]) and path + "/" not in folders:
            folders.add(path + "/")
    return sorted(folders)


def _range(line: bytes, size: bytes) -> tuple[int, int]:
    count = int(size or 1)
    start = int(line) - 1 if count else int(line)  # an empty range is named by the line before it
    return start, start + count


def _grep(git: Git, pattern: str, where: tuple[str, ...], seconds: float = SEARCH_SECONDS) -> tuple[bytes, bool]:
    def search(syntax: str) -> tuple[bytes, bool]:
        options = ("-z", "-n", "-I", "--no-color", "--no-column", "--no-textconv", "--full-name", syntax)
        return git.sample("grep", *options, "-e", pattern, *where, most_bytes=_MOST_OUTPUT_BYTES, seconds=seconds)

    try:
        return search("--perl-regexp")
    except GitError as error:
        if "USE_LIBPCRE" not in error.reason:
            raise
        return search("--extended-regexp")
