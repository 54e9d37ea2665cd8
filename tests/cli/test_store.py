"""The store under several writers, kills and damage."""

import contextlib
import os
import random
import sqlite3
import subprocess
import sys
import time

import pytest

from review_lsp import store as store_module
from review_lsp.core.runs import Outcome, Run, Scope
from review_lsp.store import Store

WRITER = """
import sys
from pathlib import Path
from review_lsp.core.runs import Outcome, Run, Scope
from review_lsp.store import Store
store = Store(Path(sys.argv[1]))
run = store.shown().runs[0]
print(flush=True)
for _ in range(100_000):
    store.save_run(run, [], [])
"""


@pytest.fixture
def reviewed(repo):
    repo.env["REVIEW_LSP_PROVIDER"] = "checks"
    repo.write({"a.py": "".join(f"print(name_{number})\n" for number in range(6))}).review()
    return repo


def state(repo):
    return repo.root / ".git" / "review-lsp" / "state.sqlite3"


@contextlib.contextmanager
def writing(repo):
    with subprocess.Popen([sys.executable, "-c", WRITER, state(repo).parent], stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        yield
        assert writer.poll() is None
        writer.kill()


def test_writers_at_once_lose_no_dismissal(reviewed):
    names = [each["id"] for each in reviewed.findings().data["findings"]]
    others = [reviewed.start("review", "--fresh") for _ in range(2)]
    dismissing = [reviewed.start("dismiss", name) for name in names]
    assert [process.communicate()[1] for process in (*dismissing, *others)] == [""] * 8
    assert reviewed.findings().data["summary"]["dismissed"] == 6


def test_a_kill_at_any_moment_leaves_it_usable(reviewed):
    chance = random.Random(1)
    for _ in range(5):
        with writing(reviewed):
            time.sleep(chance.random() / 20)
        store = Store(state(reviewed).parent)
        assert (len(store.shown().runs[0].findings), store.take_notices()) == (6, [])


@pytest.mark.parametrize("damage", [lambda data: b"garbage" * 999, lambda data: data[:5000]])
def test_a_corrupt_store_is_set_aside(reviewed, damage):
    damaged = damage(state(reviewed).read_bytes())
    state(reviewed).write_bytes(damaged)
    ran = reviewed.review()

    (aside,) = state(reviewed).parent.glob("*.corrupt-*")
    assert aside.read_bytes() == damaged and str(aside) in ran.data["notes"][0]
    assert len(ran.titles) == len(reviewed.findings().titles) == 6


def test_a_newer_store_is_refused_untouched(reviewed):
    with contextlib.closing(sqlite3.connect(state(reviewed))) as db:
        db.execute("PRAGMA user_version = 999")
    before = state(reviewed).read_bytes()
    for ran in (reviewed.review(), reviewed.findings()):
        assert ran.status == 3 and "newer review-lsp" in ran.stderr
    assert state(reviewed).read_bytes() == before


def test_a_review_that_cannot_be_saved_still_shows(repo):
    (repo.root / ".git" / "review-lsp").write_text("in the way")
    ran = repo.write({"a.py": "x = y\n"}).run("review", "--provider", "checks")
    assert ran.status == 1 and "Undefined name" in ran.stdout and "This review was not saved." in ran.stdout


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes")
def test_it_is_private_to_the_user(reviewed):
    assert [path.stat().st_mode & 0o777 for path in (state(reviewed).parent, state(reviewed))] == [0o700, 0o600]


def test_pruning_keeps_dismissals_with_what_they_need(reviewed, monkeypatch):
    reviewed.run("dismiss", reviewed.findings().data["findings"][0]["id"])
    for name, limit in (("MOST_RUNS", 3), ("MOST_FINDINGS", 0), ("MOST_WORK_BYTES", 1_000)):
        monkeypatch.setattr(store_module, name, limit)
    store = Store(state(reviewed).parent)
    for number in range(30):
        store.save_work({str(number): Scope()})
        store.save_run(Run(Scope(), Outcome.COMPLETE), [], [])

    with contextlib.closing(sqlite3.connect(store.path)) as db:
        assert db.execute("SELECT count(*) FROM runs").fetchone() == (3,)
    assert "29" in (work := store.work(Scope, map(str, range(30)))) and len(work) < 10
    assert store.known_findings() == []
    assert reviewed.review().data["summary"] == {
        "important": 5,
        "nit": 0,
        "pre_existing": 0,
        "uncertain": 0,
        "dismissed": 1,
    }
