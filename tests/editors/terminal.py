"""What the tests of Neovim and Helix share."""

import os
import re
import time
from pathlib import Path

import pytest

from tests.support.repository import COMMAND

PROJECT = Path(__file__).parents[2]

posix_only = pytest.mark.skipif(os.name == "nt", reason="these tests write shell scripts and symlinks")


def wait_for(condition, describe, seconds=40):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"It never happened:\n{describe()}"
        time.sleep(0.02)
    return value


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def with_server(env, folder):
    """`env` with `review-lsp` first on its PATH, from `folder`, where a test may put other programs too."""
    script(folder / "review-lsp", f'exec "{COMMAND}" "$@"')
    return env | {"PATH": f"{folder}{os.pathsep}{env['PATH']}"}


def documented(page, language, containing):
    """The block of a page of the manual, so that the tests run what users copy."""
    blocks = re.findall(rf"^```{language}\n(.*?)^```", (PROJECT / page).read_text("utf-8"), re.S | re.M)
    return next(block for block in blocks if containing in block)
