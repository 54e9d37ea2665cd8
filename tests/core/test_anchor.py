"""Diffs, anchors and fixes, on a real snapshot."""

import contextlib
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from review_lsp.core.runs import Scope
from review_lsp.core.text import squeeze
from review_lsp.git.objects import Entry
from review_lsp.git.repository import Repository
from review_lsp.git.scopes import open_snapshot
from review_lsp.git.snapshot import Change
from review_lsp.git.worktree import Overlay
from review_lsp.review.anchor import anchor
from review_lsp.review.diff import FileDiff, diffable
from review_lsp.review.fixes import make_fix
from review_lsp.review.material import Material
from review_lsp.review.view import Text, View
from tests.support.environment import clean_environment
from tests.support.repository import Repo
from tests.support.secrets import GITHUB


@pytest.fixture(scope="module")
def changed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("anchor")
    repo = Repo(folder / "repo", clean_environment(folder / "home"))
    with contextlib.ExitStack() as stack:
        snapshot = stack.enter_context(open_snapshot(Repository.at(repo.root).open(), Scope(), Overlay()))

        def material(before, after):
            old, new, entry = Text("a.py", before), Text("a.py", after), Entry("100644", "")
            (hunks,) = snapshot.hunks([diffable(old, new)])
            return Material(
                View(snapshot), diffs={"a.py": FileDiff(Change("a.py", "a.py", entry, entry), old, new, hunks)}
            )

        yield material


LINES = st.lists(
    st.sampled_from(["", "a()", "  b", "é🙂", "++ b/1", "-- a/1", "@@ -1 +1 @@", "\\ x", "\f", "c"]), max_size=20
)


@settings(max_examples=80)
@given(LINES, LINES)
def test_the_hunks_turn_the_old_text_into_the_new(changed, before, after):
    diff = changed(before, after).diffs["a.py"]
    patched = list(before)
    for hunk in reversed(diff.hunks):
        patched[hunk.old_start : hunk.old_stop] = after[hunk.new_start : hunk.new_stop]
    assert patched == after
    rows = [re.fullmatch(r"(\d+)(?:([-+ ]) ?(.*))?", row, re.S) for row in diff.rows() if row != "..."]
    assert all((before if row[2] == "-" else after)[int(row[1]) - 1].rstrip() == (row[3] or "") for row in rows)
    assert {int(row[1]) for row in rows if row[2] == "+"} == diff.added


@settings(max_examples=80)
@given(LINES, LINES, LINES, st.integers(-3, 30))
def test_an_anchor_quotes_real_text_or_is_dropped(changed, before, after, quoted, line):
    quote = "\n".join(quoted[:2])
    found = anchor(changed(before, after), "a.py", line, quote)
    if squeeze(quote) and squeeze(quote) in squeeze("".join(after)):
        assert found
    if found:
        span = found.span
        assert (
            span.quote in "\n".join(before)
            if span.removed
            else span.quote == "\n".join(after[span.line - 1 : span.end_line])
        )
        assert 1 <= span.line <= max(len(after), 1)


def test_a_wrong_line_is_mended_to_the_nearest_match(changed):
    lines = [f"step_{number}()" for number in range(1, 41)]
    lines[2] = lines[29] = "    close(file)"
    material = changed([], lines)
    assert [anchor(material, "./a.py", line, "close( file )").span.line for line in (29, 1, 999)] == [30, 3, 30]
    assert anchor(material, "a.py", 4, "4+ step_4()\n5+ step_5()").span.end_line == 5
    assert anchor(material, "a.py", 3, "close(socket)") is None
    assert anchor(material, "../a.py", 3, "close(file)") is None


def test_a_deleted_guard_is_shown_on_the_nearest_surviving_line(changed):
    guard = ["    if not user:", "        return"]
    other = ["def other(user):", *guard, "    pass", "", ""]
    material = changed([*other, "def f(user):", *guard, "    user.go()"], [*other, "def f(user):", "    user.go()"])
    span = anchor(material, "a.py", 8, "if not user:\n  return").span
    assert (span.line, span.removed, span.quote) == (8, True, "\n".join(guard))
    assert not anchor(material, "a.py", 2, "if not user:").span.removed


@pytest.mark.parametrize(
    ("lines", "quote", "fix", "expected"),
    [
        (["    x = a / b"], "a / b", "a // b", ["    x = a // b"]),
        (["    x = f(a) + 1"], "f(a)", "x = g(a) + 1", ["    x = g(a) + 1"]),
        (["    go()"], "    go()", "    if ok:\n        go()", ["    if ok:", "        go()"]),
        (["    go()"], "go()", "if ok:\n    go()", ["    if ok:", "        go()"]),
        (["    go()"], "go()", "if ok:\n        go()", ["    if ok:", "        go()"]),
        (["    go()"], "go()", "check()\ngo()", ["    check()", "    go()"]),
        (["    go()"], "go()", "check()\n    go()", ["    check()", "    go()"]),
        (["\tgo()"], "go()", "if ok {\n    go()\n}", ["\tif ok {", "\t\tgo()", "\t}"]),
        (["  if a:", "    b()"], "if a:\n  b()", "if c:\n  b()\n", ["  if c:", "    b()"]),
        (["    go()"], "go()", "go()", None),
        (["    go()"], "go()", "go('[masked]')", None),
        ([f"go('{GITHUB}')"], "go('[masked]')", "stop()", None),
        (["go('\ufffd')"], "go(", "stop(", None),
        (["go()"], "go()", "stop()\x1b[2K", None),
    ],
)
def test_a_fix_takes_the_files_indentation_and_never_a_mask(changed, lines, quote, fix, expected):
    material = changed([], lines)
    made = make_fix(material.diffs["a.py"].new, anchor(material, "a.py", 1, quote), quote, fix)
    assert (made and list(made.replacement)) == expected
