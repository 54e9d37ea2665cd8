import contextlib
import glob
import sys
from pathlib import Path

import psutil
import pytest

from tests.hosts.forge import Forge
from tests.support.programs import need
from tests.support.repository import Repo

BEFORE = {"app.py": "".join(f"value_{line} = {line}\n" for line in range(1, 41)), "README.md": "A shop.\n"}
AFTER = {"app.py": BEFORE["app.py"].replace("= 30\n", "= missing\n")}
FOUND = [("app.py", 30)]  # by the built-in checks

on_both = pytest.mark.parametrize("kind", ["github", "gitlab"])
on_gitlab = pytest.mark.parametrize("kind", ["gitlab"])


@pytest.fixture
def kind():
    return "github"


@pytest.fixture
def forge(kind, tmp_path, env):
    if sys.platform != "linux":
        pytest.skip("gh and glab take a private CA from a variable only on Linux")
    need("gh" if kind == "github" else "glab")
    env.setdefault("REVIEW_LSP_PROVIDER", "checks")
    with Forge(kind, tmp_path / "forge", env) as serving:
        yield serving


@pytest.fixture
def author(tmp_path, env):
    """Where the project's commits are made."""
    repo = Repo(tmp_path / "author", env)
    repo.commit({"README.md": "Soon.\n"})
    repo.commit(BEFORE)
    return repo


@pytest.fixture
def proposal(forge, author):
    return forge.propose(author, AFTER)


@pytest.fixture
def clone(forge, author, tmp_path, env):
    def make(*options):
        root = tmp_path / "clone"
        author.git("push", "--quiet", forge.bare(), "main")
        author.git("clone", "--quiet", *options, forge.bare().as_uri(), root)
        repo = Repo(root, env)
        repo.git("remote", "set-url", "origin", f"{forge.site()}.git")
        return repo

    return make


@pytest.fixture
def user(clone):
    return clone()


def state_of(repo):
    """Every file of the user's, but for objects and our own state."""
    ours = (repo.root / ".git" / "objects", repo.root / ".git" / "review-lsp")
    paths = (path for path in repo.root.rglob("*") if not any(map(path.is_relative_to, ours)))
    return {path: path.is_file() and path.read_bytes() for path in paths}


def have_ended(processes):
    assert processes
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                return False
    return True


def checkouts(repo):
    """Their folders, then their worktree entries."""
    # Not pathlib's glob, which fails on a folder that vanishes under it.
    patterns = {repo.env["TMPDIR"]: "*/*-checkout", repo.root: ".git/worktrees/review-lsp-*"}
    return [Path(root, name) for root, pattern in patterns.items() for name in glob.glob(pattern, root_dir=root)]


def leftovers(repo):
    return [*checkouts(repo), *Path(repo.env["TMPDIR"]).glob("review-lsp-*")]
