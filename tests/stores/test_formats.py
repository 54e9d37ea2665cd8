"""A store of each released format opens whole. These files are never regenerated."""

import shutil
from pathlib import Path

import pytest

from review_lsp.review.memory import Judgement, Pass
from review_lsp.store import FORMAT, Store
from tests.support.shop import AFTER, BEFORE, DISCOUNT, EMPTY

STORES = Path(__file__).parent


def test_the_present_format_has_its_store():
    assert (STORES / f"format-{FORMAT}.sqlite3").exists()


@pytest.mark.parametrize("store", sorted(STORES.glob("format-*.sqlite3")), ids=lambda path: path.stem)
def test_it_opens_whole(repo, store):
    """Each is the shop's review, with a question about the discount, and the empty list dismissed."""
    repo.change(BEFORE, AFTER).edit("shop/prices.py", "def average", "# Cents.\ndef average")
    (state := repo.root / ".git" / "review-lsp").mkdir()
    shutil.copy(store, state / "state.sqlite3")

    ran = repo.findings()
    (found,) = ran.data["findings"]
    assert (ran.stderr, ran.data["outcome"], ran.data["usage"]["calls"]) == ("", "complete", 4)
    assert (found["id"], found["title"], found["line"], found["stale"]) == ("37f06553", DISCOUNT["title"], 7, False)
    assert (found["fix"]["replacement"], found["verification"]) == (DISCOUNT["fix"], "confirmed")
    assert "**You asked:** Who pays?\n\nThe shop does." in repo.run("findings", "--format", "markdown").stdout
    assert "There is always an order." in repo.run("findings", "--dismissed").stdout
    assert "You are a validator." in repo.run("log").stdout

    assert repo.run("dismiss", "e657d177", "--undo").status == 0
    restored = repo.findings().data["findings"][1]
    assert (restored["title"], restored["line"], restored["evidence"][0]["line"]) == (EMPTY["title"], 3, 5)
    assert repo.review("--provider", "checks").titles == [DISCOUNT["title"], EMPTY["title"]]
    assert [path.name for path in state.iterdir()] == ["state.sqlite3"]


def test_format_1_keeps_its_finished_work(tmp_path):
    shutil.copy(STORES / "format-1.sqlite3", tmp_path / "state.sqlite3")
    store, passed, judged = Store(tmp_path), "33455648c438395b9d535727a803b5f2", "8902b2bf38eba2faa2fcab12caa0a1ad"
    assert [each.title for each in store.work(Pass, [passed])[passed].candidates] == [
        EMPTY["title"],
        DISCOUNT["title"],
    ]
    assert store.work(Judgement, [judged])[judged].reply.verdict == "confirmed"
