"""Everything before the first model request, for each scope, from the command line."""

import shutil
import statistics
import sys
import time

from benchmarks.speed import inputs
from benchmarks.speed.timing import Row, command_time
from tests.hosts.forge import Forge
from tests.support.model import ScriptedModel, Status

SIZES = (1_000, 10_000, 100_000)
CHANGED = (10, 1_000)


def rows(folder, models):
    with ScriptedModel(lambda request: Status(401)) as model:  # so that a run ends at its first request
        for size in SIZES:
            repo = inputs.repository(folder / str(size), size)
            repo.env |= model.env("claude") | {"REVIEW_LSP_CONFIRM_COST": "1000"}
            loading = command_time(repo, sys.executable, "-c", "import claude_agent_sdk")
            for changed in CHANGED:
                for name, arguments, bare in _scopes(repo, changed):
                    waited, processes = _until_first_request(repo, model, arguments)
                    floor = loading + command_time(repo, "git", *bare, runs=3)
                    what = f"{name}, {changed:,} of {size:,} files"
                    yield Row(what, waited, f"the SDK's import and git {bare[0]}", floor, note=f"{processes} gits")
            shutil.rmtree(repo.root)


def _scopes(repo, changed):
    repo.git("switch", "--force-create", "work", "main")
    inputs.plant(repo, changed)
    yield "working tree", (), ("diff", "HEAD")
    repo.git("add", "--all")
    inputs.settle(repo)
    yield "--staged", ("--staged",), ("diff", "--staged")
    repo.commit()
    yield "--base", ("--base", "main"), ("diff", "--merge-base", "main")
    yield "--commit", ("--commit", "HEAD"), ("show", "HEAD")
    if shutil.which("gh") and sys.platform == "linux":
        yield from _request(repo, changed)


def _request(repo, changed):
    files = {inputs.path_of(number): repo.read(inputs.path_of(number)) for number in range(changed)}
    repo.git("switch", "main")
    with Forge("github", repo.root.with_name(f"forge{changed}"), repo.env) as forge:
        forge.propose(repo, files)
        repo.git("config", "remote.origin.url", f"{forge.site()}.git")
        index = repo.root.with_name("checkout")
        yield "--pr", ("--pr", "7"), ("checkout-index", "--all", "--force", f"--prefix={index}/")
        shutil.rmtree(index)


def _until_first_request(repo, model, arguments):
    waits, trace = [], repo.root.with_name("trace")
    for _ in range(3):
        model.requests.clear()
        trace.write_text("")
        began = time.monotonic()
        ran = repo.review("--fresh", *arguments, env={"GIT_TRACE": str(trace)})
        assert model.requests, ran.stderr
        waits.append((model.requests[0].time - began) * 1000)
    return statistics.median(waits), trace.read_text().count("trace: built-in: git")
