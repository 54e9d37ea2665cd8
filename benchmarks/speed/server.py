"""The server: start-up, memory, hovers, typing and reviewing again."""

import random
import statistics
import time

from benchmarks.speed import inputs
from benchmarks.speed.client import BARE, OURS, Client
from benchmarks.speed.timing import Row, command_time, median, p99, timed
from review_lsp.core.runs import Scope
from review_lsp.git.repository import Repository
from review_lsp.git.scopes import open_snapshot
from review_lsp.git.worktree import Overlay

SMALL_SHARDS = {"REVIEW_LSP_CONTEXT_TOKENS": "16000", "REVIEW_LSP_CONFIRM_COST": "1000"}


def rows(folder, models):
    repo = inputs.repository(folder / "long", files=5, lines=10_000)
    inputs.plant(repo, files=5, faults=100)
    repo.env |= models["api"] | SMALL_SHARDS
    yield from _start(repo, "")
    repo.review("--provider", "checks")
    yield list(_start(repo, ", with a stored review"))[1]
    assert len(repo.review().titles) == 500
    yield from _editing(repo)
    yield from _large_repository(folder, models)


def _start(repo, state):
    def once(command):
        began = time.perf_counter()
        with Client(command, repo) as client:
            ready = (time.perf_counter() - began) * 1000
            if command is OURS:
                client.command("status")  # the repository and its store have been opened
            return ready, client.process.memory_info().rss / 2**20

    ours, bare = zip(*((once(OURS), once(BARE)) for _ in range(9)), strict=True)
    for index, (what, unit) in enumerate((("The `initialize` reply", "ms"), ("Idle memory", "MB"))):
        mine, floor = (statistics.median(run[index] for run in runs) for runs in (ours, bare))
        yield Row(what + state, mine, "bare pygls", floor, unit)


def _editing(repo):
    uri, text, chance = repo.uri(inputs.path_of(0)), repo.read(inputs.path_of(0)), random.Random(0)
    lines = [number for number, row in enumerate(text.split("\n")) if "fault_" in row]

    def hover(client):
        at = {"line": chance.choice(lines), "character": 9}
        assert client.request("textDocument/hover", textDocument={"uri": uri}, position=at)

    def actions(client):
        at = {"line": chance.choice(lines), "character": 9}
        given = {"textDocument": {"uri": uri}, "range": {"start": at, "end": at}, "context": {"diagnostics": []}}
        assert len(client.request("textDocument/codeAction", **given)) > 5

    def keystroke(client, typed=("x", "x", "\n")):
        client.type(uri, chance.randrange(10_000), chance.choice(typed))
        assert len(client.next("textDocument/publishDiagnostics")["diagnostics"]) == 100

    def sample(client, work, count=400):
        times = []
        for _ in range(count):
            times.append(timed(lambda: work(client)))
            time.sleep(0.005)
        return times

    with Client(BARE, repo) as bare:
        bare.open(uri, text)
        echo, publish = p99(sample(bare, hover)), p99(sample(bare, keystroke))
    with Client(OURS, repo) as ours:
        ours.command("status")
        ours.open(uri, text)
        for what, work in (("Hover", hover), ("Code actions", actions)):
            yield Row(f"{what}, 500 findings, p99", p99(sample(ours, work)), "bare pygls", echo)
        for pace, focus in (("a second a call", inputs.SLOWLY), ("an instant model", "")):
            ours.command("run", fresh=True, focus=focus)
            during = {hover: [], actions: []}
            while not ours.messages:
                for work, times in during.items():
                    times += sample(ours, work, 1)
            assert "500 important" in ours.outcome()
            for what, times in zip(("Hover", "Code actions"), during.values(), strict=True):
                worst = f"worst {max(times):.0f} ms"
                yield Row(f"{what} during a review, {pace}, p99", p99(times), "bare pygls", echo, note=worst)
        ours.command("status")
        typing = p99(sample(ours, keystroke))
        yield Row("Keystroke to diagnostics, 10,000 lines, 100 findings, p99", typing, "bare pygls", publish)


def _large_repository(folder, models):
    repo = inputs.repository(folder / "wide", files=10_000)
    inputs.plant(repo, files=10)
    repo.env |= models["claude"]
    status = command_time(repo, "git", "status", "--porcelain", runs=15)
    repository = Repository.at(repo.root)

    def snapshot():
        with open_snapshot(repository.open(), Scope(), Overlay()) as taken:
            assert len(taken.changes) == 10

    yield Row("Snapshot, 10,000 files", median(snapshot, 15), "git status", status)
    with Client(OURS, repo) as client:

        def review():
            client.command("run")
            assert "10 important" in client.outcome()

        def after_an_edit():
            repo.write({inputs.path_of(0): repo.read(inputs.path_of(0)) + "# More.\n"})
            review()

        yield Row("Review with nothing changed, 10,000 files", median(review, 15), "git status", status)
        yield Row("Review after one edit, three agents on `claude`", median(after_an_edit), "git status", status)
