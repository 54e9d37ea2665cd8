"""`--no-local`: the host's diff alone."""

import difflib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from review_lsp.hosts.diff import sides_of
from review_lsp.hosts.host import FilePatch
from tests.hosts.conftest import AFTER, BEFORE, leftovers, on_both, state_of
from tests.support.reviewer import Reviewer, finding

ODD = 'docs/한글 "b"\t.txt'


@on_both
def test_every_kind_of_change_over_several_pages(forge, author, clone, model):
    rewritten = "".join(f"line {line} of the old text\n" for line in range(200))
    unchanged = {"REVIEW.md": "Skip app.py\n", "tool.sh": "true\n"}
    author.commit({"gone.txt": "bye\n", "a.txt": "first\n", "b.txt": "second\n", "c.txt": rewritten, **unchanged})
    user = clone()
    (author.root / "tool.sh").chmod(0o755)
    many = {f"many/{index}.txt": f"file {index}\n" for index in range(100)}
    moved = {"a.txt": None, "z.txt": "first\n", "b.txt": None, "y.txt": "second\n", "c.txt": None}
    moved["x.txt"] = "a new and much longer opening line\n" * 30 + rewritten
    rest = {"gone.txt": None, ODD: "no line break", "logo.png": b"\0png", "empty.txt": "", "big.sql": "select 1;\n"}
    forge.propose(author, AFTER | many | moved | rest, too_large=("big.sql",))
    model.script = Reviewer(finding("app.py", 29, "value_30 = missing", "Reads an unset name"))
    before = state_of(user)

    ran = user.review("--pr", "7", "--no-local", "--depth", "fast")
    assert (ran.status, ran.data["outcome"], ran.places) == (3, "partial", [("app.py", 30)])
    assert {path: status for path, (status, _) in ran.files.items()} == {
        **dict.fromkeys([*many, "app.py", "gone.txt", ODD, "x.txt", "y.txt", "z.txt"], "reviewed"),
        **dict.fromkeys(["logo.png", "empty.txt", "tool.sh"], "skipped"),
        "big.sql": "failed",
    }
    assert "too large" in ran.files["big.sql"][1]
    assert "Only the diff was read" in ran.data["notes"][0]
    prompt = model.requests[0].prompt
    for new, old, lines in (("z", "a", 0), ("y", "b", 0), ("x", "c", 30)):
        assert f'"{new}.txt" (renamed from "{old}.txt", +{lines} -0)' in prompt
    assert "27  value_27 = 27" in prompt and "value_26" not in prompt
    assert not any(".git/" in path for _, path in forge.asked)
    assert (state_of(user), leftovers(user)) == (before, [])


def test_a_fragment_of_the_settings_is_not_read_as_the_file(forge, author, clone):
    settings = "skip = [\n" + "".join(f'  "folder{number}/",\n' for number in range(20)) + "]\n"
    author.commit({".review-lsp.toml": settings})
    forge.propose(author, {".review-lsp.toml": settings.replace("folder10", "other")})
    assert clone().review("--pr", "7", "--no-local").data["outcome"] == "complete"


def test_a_request_of_withheld_files_alone_is_not_clean(forge, author, user):
    forge.propose(author, AFTER | {"README.md": "More.\n"})
    # GitHub gives up on a large request by sending neither patches nor counts.
    forge.replies["/files$"] = lambda files: [file | {"patch": None, "changes": 0} for file in files]
    ran = user.review("--pr", "7", "--no-local")
    assert ran.status == 3
    assert {path: status for path, (status, _) in ran.files.items()} == dict.fromkeys(BEFORE, "failed")


@pytest.mark.parametrize(
    "patch",
    [
        FilePatch("a", "a", "@@ -1,2 +1,2 @@\n-cut\n"),
        FilePatch("a", "a", "not a diff"),
        FilePatch("a", "a", "@@ -9999999999 +9999999999 @@\n-a\n+b"),
        *(FilePatch(None, path, "@@ -0,0 +1 @@\n+a") for path in ("../a", "/a", "b/.GIT/config", "b\\..\\..\\a")),
    ],
)
def test_an_unusable_patch_is_withheld(patch):
    old, new, withheld = sides_of([patch])
    assert (old, new, list(withheld)) == ({}, {}, [patch.new_path])


_lines = st.lists(st.sampled_from(["a", "b", "", "-- a/x", "++ b/x", "@@ -1 +1 @@", "\\", "c\r", "d\fe\u2028", "é"]))


@given(_lines, _lines, st.integers(0, 3))
def test_each_line_keeps_its_number(before, after, context):
    rows = list(difflib.unified_diff(before, after, n=context, lineterm=""))[2:]
    old, new, withheld = sides_of([FilePatch("f", "f", "".join(f"{row}\n" for row in rows))])
    assert withheld == {}
    for true, side, other_mark in ((before, old, "+"), (after, new, "-")):
        built = side["f"][1].decode().split("\n")[:-1]
        assert all(line in ("", true[index]) for index, line in enumerate(built))
        assert list(filter(None, built)) == [row[1:] for row in rows if row[0] not in f"@{other_mark}" and row[1:]]
