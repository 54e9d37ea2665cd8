"""Finding programs without letting a repository supply them."""

import os
import shutil
from pathlib import Path


def find_program(name: str) -> str | None:
    for entry in filter(None, trusted_path().split(os.pathsep)):
        # With a folder in the name, `which` does not try the current folder first, as it does on Windows.
        for suffix in (".exe", ".cmd") if os.name == "nt" else ("",):
            if found := shutil.which(os.path.join(entry, name + suffix)):
                return found
    return None


def trusted_path() -> str:
    """PATH without relative entries, and without those in the work tree that we were started in."""
    untrusted = _enclosing_work_tree()
    return os.pathsep.join(
        entry
        for entry in os.get_exec_path()
        if os.path.isabs(entry) and not (untrusted and Path(entry).resolve().is_relative_to(untrusted))
    )


def work_tree_above(path: Path) -> Path | None:
    return next((folder for folder in (path, *path.parents) if os.path.exists(folder / ".git")), None)


def _enclosing_work_tree() -> Path | None:
    try:
        here = Path.cwd()
    except OSError:
        return None
    root = work_tree_above(here)
    # A home folder kept in git holds the user's own programs.
    return None if root is None or Path.home().is_relative_to(root) else root
