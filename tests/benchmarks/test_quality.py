import asyncio
import json
import os
import subprocess
import sys

import pytest

from benchmarks.cases import Repository, git
from benchmarks.quality import report
from benchmarks.quality.judge import Verdict, judge
from benchmarks.quality.relay.conversation import Conversation
from benchmarks.quality.relay.server import Relay
from benchmarks.quality.reviews import Comment, Review, review
from benchmarks.quality.scoring import Counts, count, is_near, pairs_to_judge, rate
from benchmarks.quality.sets import PULL, Label, fix_pair
from review_lsp.config import Configuration, Layer
from review_lsp.core.usage import Usage
from review_lsp.providers.protocol import Connection
from tests.support.dialects import Anthropic
from tests.support.model import KEY, Answer
from tests.support.reviewer import finding, verdict

FAULTY, MENDED = "def half(n):\n    return n / 0\n", "def half(n):\n    return n / 2\n"


def comment(line, end_line, title="A fault"):
    return Comment("a.py", line, end_line, "nit", title, "")


@pytest.fixture
def own_environment(env, monkeypatch):
    """For reviews that run in this process."""

    def enter():
        for name in list(os.environ):
            monkeypatch.delenv(name)
        for name, value in ({"ANTHROPIC_API_KEY": KEY} | env).items():
            monkeypatch.setenv(name, value)

    return enter


@pytest.fixture
def pair(repo):
    repo.change({"half.py": FAULTY}, {"half.py": MENDED, "CHANGES": "No more division by zero", "test_half.py": "1"})
    git(repo.root, "add", "-A")
    git(repo.root, "commit", "-m", "Fix the division by zero")
    fix = {"commit": "HEAD", "file": "half.py", "fault": "It divides by zero."}
    return fix_pair(Repository(repo.root / ".git"), "half", fix)


def test_each_comment_and_label_matches_once_in_any_order():
    labels = [Label("a.py", 10, 10, ""), Label("a.py", 20, 20, ""), Label("b.py", 30, 30, "")]
    comments = [comment(9, 20), comment(11, 11), comment(11, 11), comment(22, 30)]
    assert count(comments, labels, is_near) == count(comments[::-1], labels, is_near) == Counts(2, 4, 3)


def test_intervals():
    assert [str(rate(*each)) for each in ((8, 10), (0, 10), (0, 0))] == ["80% (49–94)", "0% (0–28)", "None"]
    assert Counts(2, 4, 6).f1.value == pytest.approx(0.4)


def test_a_semantic_match_needs_the_place_and_the_judge():
    labels = [Label("a.py", 1, 1, "defect"), Label("a.py", 9, 9, "taste", "Maintainability and Readability")]
    comments = [comment(1, 1, "right"), comment(9, 9, "other"), comment(50, 50, "far")]
    done = Review("p", PULL, "fast", "m", labels, [], {"off": comments}, {"off": Usage()})
    assert pairs_to_judge(done) == [("right\n", "defect"), ("other\n", "taste")]
    verdicts = [Verdict("right\n", "defect", True, ""), Verdict("far\n", "taste", True, "")]
    rows = [row.split()[2:5] for row in report.summary([done], verdicts).splitlines() if row.startswith("fast")]
    assert [row[2] for row in rows] == ["2/3/2", "1/3/2", "1/3/1", "1/3/1"]


def test_a_revert_tells_nothing_of_its_fix(pair, tmp_path):
    checkout = pair[0].check_out(tmp_path / "revert")
    assert git(checkout, "status", "--porcelain") == b"M  half.py\n"
    assert git(checkout, "log", "--all", "--format=%s", "--name-only").split() == [b"Base", b"half.py"]
    assert (checkout / "half.py").read_text() == FAULTY
    assert [(label.line, label.end_line) for label in pair[0].labels] == [(2, 2)]


def test_a_file_whose_blob_is_absent_is_left_out(pair, tmp_path):
    case, large = pair[0], {"large.bin": ("100644", "1" * 40)}
    checkout = case.repository.check_out(case.old | large, case.new | large, tmp_path / "partial")
    assert git(checkout, "status", "--porcelain") == b"M  half.py\n"


@pytest.mark.parametrize("provider", ["claude", "api"])
async def test_the_judge_is_asked_again_for_a_pair_that_it_left_out(model, provider, own_environment):
    own_environment()
    said = [{"pair": 1, "same": True, "reason": "r"}, {"pair": 2, "same": False, "reason": "r"}]
    model.script = lambda request: Answer({"verdicts": said[: len(model.requests)]})
    name = "anthropic:scripted" if provider == "api" else "scripted"
    connection = Connection(provider, name, name, "")
    verdicts = await judge([("b", "y"), ("a", "x"), ("a", "x")], connection, Configuration.load().settings())
    assert [(each.comment, each.same) for each in verdicts] == [("a", True), ("b", False)]


@pytest.mark.skipif(sys.platform == "win32", reason="the relay's commands are scripts")
async def test_a_review_goes_through_the_relay_and_is_replayed(pair, tmp_path, own_environment):
    own_environment()
    folder = tmp_path / "relay"

    def command(path, *arguments, stdin=""):
        done = subprocess.run([path, *arguments], input=stdin, capture_output=True, text=True, timeout=60)
        return (done.stdout + done.stderr).strip()

    def answer(place):
        task = (place / "task.txt").read_text()
        if "You are a validator." in task:
            said = verdict("refuted", "It is meant.") if "Name (priority" in task else verdict()
        else:
            assert "not valid JSON" in command(place / "reply", stdin="{")
            calls = {"calls": [{"tool": "read", "input": {"path": "half.py", "side": "old"}}]}
            assert "return n / 2" in command(place / "reply", stdin=json.dumps(calls))
            found = [finding("half.py", 1, "return n / 0", "Zero"), finding("half.py", 1, "def half(n):", "Name")]
            said = {"findings": found}
        assert command(place / "reply", stdin=json.dumps({"answer": said})) == "done"

    def answer_all():
        while (numbers := command(folder / "next")) != "finished":
            for number in numbers.split():
                answer(folder / number)

    async def relayed(relay):
        flags = Layer("test", {"provider": "api", "model": "anthropic:claude-sonnet-5-5", "lenses": ["bugs"]})
        with relay, relay.settings("case") as layer:
            async with asyncio.timeout(60):
                return await review(pair[0], "standard", (flags, layer), tmp_path / "log")

    first, _ = await asyncio.gather(relayed(Relay(folder)), asyncio.to_thread(answer_all))
    assert [each.title for each in first.comments["on"]] == ["Zero"]
    assert [(c.title, c.line, c.verdict) for c in first.comments["off"]] == [
        ("Zero", 2, "confirmed"),
        ("Name", 1, "refuted"),
    ]
    assert (first.usage["off"].calls, first.usage["on"].calls) == (2, 4)
    assert (await relayed(Relay(folder))).comments == first.comments  # with nobody to answer


def test_a_long_task_comes_in_parts_that_a_viewer_can_show(tmp_path):
    rows = [f"row {number}" for number in range(20_000)]
    body = {"system": "s", "tools": [], "messages": [{"role": "user", "content": "\n".join(rows)}]}
    Conversation(tmp_path / "0001").ask("key", Anthropic(body))
    parts = [path.read_text() for path in (tmp_path / "0001").glob("task*.txt")]
    assert max(len(part) + 7 * part.count("\n") for part in parts) < 100_000
    assert set(rows) <= {row for part in parts for row in part.splitlines()}
    assert f"task.{len(parts)}.txt" in (tmp_path / "0001" / "task.txt").read_text().splitlines()[0]
