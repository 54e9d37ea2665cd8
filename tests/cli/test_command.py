"""The command's output, exit statuses and messages."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from review_lsp import __version__
from tests.support.model import KEY
from tests.support.repository import COMMAND, Repo
from tests.support.reviewer import Reviewer
from tests.support.secrets import AWS
from tests.support.shop import AFTER, BEFORE, DISCOUNT, EMPTY


def test_json_has_the_documented_fields(shop):
    ran = shop.review()
    data, first = ran.data, ran.data["findings"][0]

    assert (ran.status, ran.stderr, data["outcome"]) == (1, "", "complete")
    assert data["summary"] == {"important": 1, "nit": 1, "pre_existing": 0, "uncertain": 0, "dismissed": 0}
    assert data["verdict"] == {
        "correctness": "incorrect",
        "explanation": "1 important finding: Charges the discount instead of the price (shop/prices.py:6).",
        "confidence": 0.9,
    }
    assert {
        key: first[key] for key in ("file", "line", "end_line", "severity", "priority", "verification", "stale")
    } == {
        "file": "shop/prices.py",
        "line": 6,
        "end_line": 6,
        "severity": "important",
        "priority": 1,
        "verification": "confirmed",
        "stale": False,
    }
    assert first["fix"] == {"line": 6, "end_line": 6, "replacement": DISCOUNT["fix"]}
    assert [(each["file"], each["line"]) for each in data["findings"][1]["evidence"]] == [("shop/report.py", 5)]
    assert data["files"] == [{"path": "shop/prices.py", "status": "reviewed", "reason": None}]
    assert data["usage"]["calls"] == len(data["agents"]) == 4
    assert data["usage"]["cost_usd"] == pytest.approx(sum(each["cost_usd"] for each in data["agents"]), abs=1e-5)
    assert data["usage"]["cost_usd"] > 0
    assert data["provider"]["credential"].startswith("ANTHROPIC_API_KEY") and KEY not in ran.stdout


def test_text_and_markdown_read_well_and_fail_on_sets_the_status(shop, model):
    model.script = Reviewer(EMPTY)
    text = shop.run("review")
    name = shop.findings().data["findings"][0]["id"]

    assert text.status == 0
    assert text.stdout.startswith(
        "shop/prices.py:2 An empty list divides by zero\n"
        f"  nit · P2 normal · confirmed · {name}\n"
        "  2 │ return sum(prices) / len(prices)\n"
        "    │        ^^^^^^^^^^^^^^^^^^^^^^^^^\n"
        "  An empty list divides by zero, whenever this line runs.\n"
        "  Reasoning: Nothing upstream prevents it.\n\n"
        "1 nit in 1 file.\nVerdict: correct"
    )
    markdown = shop.run("review", "--format", "markdown", "--fail-on", "nit")
    assert markdown.status == 1
    assert "### An empty list divides by zero\n\n`shop/prices.py:2` · nit" in markdown.stdout
    assert "```py\nreturn sum(prices) / len(prices)\n```" in markdown.stdout


@pytest.mark.skipif(os.name == "nt", reason="needs a pty")
def test_a_terminal_gets_progress_colour_and_links(shop):
    import pty

    ours, theirs = pty.openpty()
    env = shop.env | {"TERM": "xterm-256color"}
    with subprocess.Popen([COMMAND, "review"], cwd=shop.root, env=env, stdin=theirs, stdout=theirs, stderr=theirs):
        os.close(theirs)
        screen = b""
        with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as terminal:
            while piece := terminal.read(4096):
                screen += piece
    assert b"Finding: " in screen and b"\x1b[31mimportant" in screen
    assert f";{shop.uri('shop/prices.py')}\x1b\\".encode() in screen


def test_a_closed_pipe_keeps_the_exit_status_and_says_nothing(shop):
    with shop.start("review") as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 1)


def test_with_no_provider_the_checks_run_and_the_review_is_partial(repo):
    repo.change({"a.py": "x = 1\n"}, {"a.py": "x = y\n"})
    ran = repo.review()
    assert (ran.status, ran.data["outcome"], ran.titles) == (3, "partial", ["Undefined name `y`"])
    assert "No model looked at this change" in ran.stderr and "review-lsp doctor" in ran.stderr

    repo.write({"a.py": "x = 2\n"})
    asked = repo.review("--provider", "checks")
    assert (asked.status, asked.data["outcome"], asked.data["verdict"]["correctness"]) == (0, "complete", "unknown")


def test_the_checks_report_only_what_the_change_brings_in(repo):
    before = {
        "old.py": f"print(_('a'))\nkey = '{AWS}'\n",
        "template.py": "{% if x %}\n",
        "use.py": "import os\n\nos.sep\n",
    }
    after = {
        "old.py": f"print(_('b'))\n\nkey = '{AWS}'\n",
        "template.py": "{% if y %}\n",
        "use.py": "os.sep\n",
        "broken.py": "def f(:\n    pass\n",
        "modern.py": "type Pair[T] = tuple[T, T]\nmatch 1:\n    case _: pass\n",
        "merged.py": "<<<<<<< ours\nx = 1\n=======\nx = 2\n>>>>>>> theirs\n",
        "heading.md": "Title\n=======\n",
        "leak.js": f"const id = '{AWS}';\n",
        "pkg/__init__.py": "print(__path__)\n",
    }
    ran = repo.change(before, after).review("--provider", "checks")
    assert ran.places == [("broken.py", 1), ("leak.js", 1), ("merged.py", 1), ("use.py", 1)]
    assert AWS not in ran.stdout


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--provider", "claude"], "The claude provider cannot be used. No Anthropic key. Set ANTHROPIC_API_KEY"),
        (["--base", "nope"], "git knows no commit or branch `nope`."),
        (["--commit=--output=x"], "git knows no commit or branch `--output=x`."),
        (["--staged", "--commit", "HEAD"], "Give only one of --staged and --commit."),
        (["--no-local"], "--no-local goes with --pr."),
        (["shop/prises.py"], "shop/prises.py is not in the working tree."),
        (["--max-cost", "-1"], "`max_cost`: Input should be greater than or equal to 0"),
    ],
)
def test_wrong_usage_is_one_line_and_a_failed_run(repo, arguments, said):
    ran = repo.change(BEFORE, AFTER).review(*arguments)
    assert (ran.status, ran.data["outcome"], ran.data["verdict"]["correctness"]) == (2, "failed", "unknown")
    assert said in ran.stderr and ran.stderr.count("\n") == 1


def test_no_repository_and_no_git_name_the_cause(repo, tmp_path):
    outside = repo.run("review", cwd=tmp_path / "home")
    assert (outside.status, outside.stdout) == (2, "") and "is not in a git work tree" in outside.stderr
    no_git = repo.run("review", env={"PATH": str(tmp_path)})
    assert (no_git.status, no_git.stderr) == (2, "review-lsp: git was not found on PATH. Install git 2.31 or later.\n")


def test_a_clean_tree_names_what_else_could_be_reviewed(repo):
    repo.commit(BEFORE)
    repo.git("switch", "--create", "work")
    repo.commit(AFTER)
    ran = repo.run("review")
    assert (
        ran.status == 0 and ran.stdout.startswith("Nothing changed") and "review-lsp review --base main" in ran.stdout
    )


def test_several_providers_are_not_chosen_between_silently(shop, model):
    del shop.env["REVIEW_LSP_PROVIDER"]
    assert shop.review().data["provider"]["name"] == "claude"
    ran = shop.review(env={"OPENAI_API_KEY": KEY})
    assert ran.status == 2 and "Several providers are set up: claude, codex." in ran.stderr


def test_the_demo_needs_no_account(repo):
    ran = repo.run("demo")
    assert ran.status == 0
    assert "Undefined name `logger`" in ran.stdout and "No model looked at this change" in ran.stdout
    opened = Path(ran.stdout.split()[-1])
    assert len(Repo(opened.parent, repo.env).findings().titles) == 2


def test_doctor_says_what_would_be_used_and_where_settings_come_from(shop, model):
    shop.write({".review-lsp.toml": 'skip = ["docs/"]\n'})
    ran = shop.run("doctor", "--test", env={"REVIEW_LSP_DEPTH": "deep", "REVIEW_LSP_HEADERS": '{"X-Key": "private"}'})
    rows = [" ".join(row.split()) for row in ran.stdout.splitlines()]
    assert ran.status == 0 and len(model.requests) == 1
    assert "ok provider claude would be used. `provider` names it." in rows
    assert {"skip docs/ .review-lsp.toml", "depth deep REVIEW_LSP_* variables", "concurrency 8 default"} <= set(rows)
    assert KEY not in ran.stdout and "private" not in ran.stdout


def test_doctor_with_nothing_set_up_says_how(repo):
    ran = repo.run("doctor")
    assert ran.status == 2 and "FAIL provider" in ran.stdout and "subscription" in ran.stdout


def test_version():
    for command in ([COMMAND], [sys.executable, "-m", "review_lsp"]):
        assert subprocess.check_output([*command, "--version"], text=True) == f"review-lsp {__version__}\n"
