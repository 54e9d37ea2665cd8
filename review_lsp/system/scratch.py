"""Private temporary folders that a later start removes if their owner was killed."""

import contextlib
import os
import shutil
import stat
import tempfile
from pathlib import Path

_PREFIX = "review-lsp-tmp-"


def make_scratch() -> Path:
    return Path(tempfile.mkdtemp(prefix=f"{_PREFIX}{os.getpid()}-")).resolve()


def remove_scratch(folder: Path) -> None:
    if os.name == "nt":  # git's objects are read-only, which keeps Windows from deleting them
        for path in folder.rglob("*"):
            with contextlib.suppress(OSError):
                if not path.is_symlink():
                    path.chmod(stat.S_IWRITE)
    shutil.rmtree(folder, ignore_errors=True)


def sweep_scratch() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        owner = folder.name.removeprefix(_PREFIX).partition("-")[0]
        if owner.isdigit() and int(owner) != os.getpid():
            import psutil

            if not psutil.pid_exists(int(owner)):
                remove_scratch(folder)
