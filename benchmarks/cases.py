"""Getting public repositories, and making a checkout whose uncommitted change is the one to review."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

# A path's mode and object id, by path.
Tree = dict[str, tuple[str, str]]

_SUBMODULE = "160000"
# The same change always gives the same commits, whoever makes them and whenever.
_FIXED = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_NO_LAZY_FETCH": "1",
    **{
        f"GIT_{who}_{what}": value
        for who in ("AUTHOR", "COMMITTER")
        for what, value in {"NAME": "benchmark", "EMAIL": "benchmark@localhost", "DATE": "946684800 +0000"}.items()
    },
}


class BenchmarkError(Exception):
    """One line, with the cause and the remedy."""


def exit_with(main: Callable[[], int]) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a kill cleans up too
    try:
        sys.exit(main())
    except (BenchmarkError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)


def review_lsp_command() -> str:
    command = shutil.which("review-lsp", path=Path(sys.executable).parent) or shutil.which("review-lsp")
    if not command:
        raise BenchmarkError("review-lsp is not installed. Run `pip install -e .` first.")
    return command


def git(folder: Path, *arguments: str, stdin: bytes = b"", remote: bool = False) -> bytes:
    """Only a `remote` command gets the user's git settings, which may name a proxy or a mirror."""
    own = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")} | _FIXED
    env = os.environ | {"GIT_TERMINAL_PROMPT": "0"} if remote else own
    done = subprocess.run(["git", *arguments], cwd=folder, input=stdin, env=env, capture_output=True)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise BenchmarkError(f"`git {arguments[0]}` failed in {folder}: {cause}")
    return done.stdout


@dataclass(frozen=True)
class Repository:
    directory: Path  # the git directory

    @classmethod
    def get(cls, folder: Path, name: str, *commits: str) -> "Repository":
        """`owner/name` is kept as `OWNER+NAME` in the folder. What is not there yet is fetched from GitHub."""
        place = folder.resolve() / name.replace("/", "+")
        if not place.exists():
            place.mkdir(parents=True)
            git(place, "init", "--quiet", "--bare")
        repository = cls(place / ".git" if (place / ".git").is_dir() else place)
        for commit in commits:
            if not repository.has(commit):
                print(f"Fetching {name} at {commit[:10]}", file=sys.stderr)
                wanted = f"{commit}:refs/benchmark/{commit}"
                try:
                    git(place, "fetch", "--quiet", f"https://github.com/{name}.git", wanted, remote=True)
                except BenchmarkError as error:
                    raise BenchmarkError(f"{error}. Put a clone of {name} that has {commit} at {place}.") from None
        return repository

    def git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return git(self.directory, "--git-dir=.", *arguments, stdin=stdin)

    def has(self, commit: str) -> bool:
        return not self.git("cat-file", "--batch-check", stdin=f"{commit}\n".encode()).endswith(b" missing\n")

    def tree(self, commit: str) -> Tree:
        rows = (os.fsdecode(row).split("\t", 1) for row in self.git("ls-tree", "-rz", commit).split(b"\0") if row)
        return {path: (mode, blob) for about, path in rows for mode, _, blob in [about.split()]}

    def check_out(self, old: Tree, new: Tree, into: Path, history: str | None = None) -> Path:
        """HEAD holds `old`; the index and the files hold `new`. HEAD has no past, unless `history` names a commit."""
        into.mkdir(parents=True)
        git(into, "init", "--quiet", "--initial-branch=main")
        (into / ".git/objects/info/alternates").write_text(f"{(self.directory / 'objects').resolve()}\n")
        absent = _absent(into, old) | _absent(into, new)
        before, after = (_write_tree(into, tree, absent) for tree in (old, new))
        commit = git(into, "commit-tree", before, "-m", "Base", *(["-p", history] if history else []))
        git(into, "update-ref", "HEAD", commit.decode().strip())
        git(into, "read-tree", "--reset", "-u", after)
        return into


def _absent(checkout: Path, tree: Tree) -> set[str]:
    """Submodules, and the files whose blobs a partial copy lacks."""
    blobs = "".join(f"{blob}\n" for _, blob in tree.values()).encode()
    rows = git(checkout, "cat-file", "--batch-check", stdin=blobs).splitlines()
    pairs = zip(tree.items(), rows, strict=True)
    return {path for (path, (mode, _)), row in pairs if mode == _SUBMODULE or row.endswith(b" missing")}


def _write_tree(checkout: Path, tree: Tree, without: set[str]) -> str:
    entries = "".join(f"{mode} {blob}\t{path}\0" for path, (mode, blob) in tree.items() if path not in without)
    git(checkout, "read-tree", "--empty")
    git(checkout, "update-index", "-z", "--index-info", stdin=os.fsencode(entries))
    return git(checkout, "write-tree").decode().strip()
