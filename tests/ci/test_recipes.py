"""The recipes of docs/ci.md, run as they are written, and the hook under the real pre-commit."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.programs import need
from tests.support.repository import COMMAND, Repo
from tests.support.shop import DISCOUNT

ROOT = Path(__file__).parents[2]
ACTIONS, GITLAB, PRE_COMMIT = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / "ci.md").read_text("utf-8"), re.S)


@pytest.fixture(autouse=True)
def installed(env):
    env["PATH"] = f"{Path(COMMAND).parent}{os.pathsep}{env['PATH']}"


def run(repo, *command, **variables):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(command, cwd=repo.root, env=repo.env | variables, encoding="utf-8", **pipes)
    return done.returncode, done.stdout


def test_the_ci_recipes_on_a_detached_clone(shop, tmp_path):
    base = shop.git("rev-parse", "HEAD")
    shop.git("switch", "--quiet", "--create", "feature")
    shop.commit()
    shop.git("clone", "--quiet", "--depth=1", "--no-single-branch", shop.uri(), tmp_path / "runner")
    runner = Repo(tmp_path / "runner", shop.env)
    runner.git("switch", "--quiet", "--detach")
    on_github = (need("sh"), "-c", yaml.safe_load(ACTIONS)["jobs"]["review"]["steps"][-1]["run"])
    on_gitlab = (need("sh"), "-c", *yaml.safe_load(GITLAB)["ai-review"]["script"])

    status, output = run(runner, *on_github, GITHUB_BASE_REF="main")
    assert status == 2 and "fetch-depth: 0" in output

    runner.git("fetch", "--quiet", "--unshallow")
    status, output = run(runner, *on_github, GITHUB_BASE_REF="main")
    assert status == 0 and f"::error file=shop/prices.py,line=6,endLine=6,title={DISCOUNT['title']}::" in output
    status, output = run(runner, *on_gitlab, CI_MERGE_REQUEST_DIFF_BASE_SHA=base)
    assert status == 1 and DISCOUNT["title"] in output and "\x1b" not in output


def test_the_hook_reviews_exactly_what_is_committed(repo, tmp_path):
    source = Repo(tmp_path / "source", repo.env)
    config = yaml.safe_load(PRE_COMMIT)
    rev = source.commit({".pre-commit-hooks.yaml": (ROOT / ".pre-commit-hooks.yaml").read_bytes()})
    config["repos"][0] |= {"repo": str(source.root), "rev": rev}
    (hook,) = config["repos"][0]["hooks"]
    hook["language"] = "system"  # the command that is installed, so that nothing is downloaded
    repo.env["REVIEW_LSP_PROVIDER"] = "checks"
    repo.commit({".pre-commit-config.yaml": yaml.safe_dump(config), "a.py": "", "b.py": ""})
    assert run(repo, sys.executable, "-m", "pre_commit", "install")[0] == 0

    def commit(*arguments):
        status, output = run(repo, "git", "-c", "user.name=T", "-c", "user.email=t@example.com", "commit", *arguments)
        return status, re.findall(r"Undefined name `(\w+)`", output)[:1], output

    repo.write({"a.py": "in_a\n", "b.py": "in_b\n"}).git("add", "b.py")
    status, found, output = commit("--message=One path", "a.py")
    assert (status, found) == (0, ["in_a"]) and "in_b" not in output

    hook["args"] = ["--fail-on", "important"]
    repo.write({".pre-commit-config.yaml": yaml.safe_dump(config), "b.py": "never_staged\n"})
    status, found, output = commit("--all", "--message=All")
    assert (status, found) == (1, ["never_staged"]) and "modified by this hook" not in output
    assert repo.git("log", "-1", "--format=%s") == "One path"
