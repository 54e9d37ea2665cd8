"""A finding is on its own text or marked stale, and a fix lands only on the text that it was written for."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from review_lsp.core.findings import Finding, Fix
from review_lsp.core.locate import hash_lines, rehash_lines
from review_lsp.core.text import squeeze
from review_lsp.core.tracker import Tracker, lines_digest
from review_lsp.review.view import Text


def place(reviewed, line, present, end_line=None, columns=None, **span):
    text, end_line = Text("a", reviewed), end_line or line
    fix = Fix(("fixed",), lines_digest(reviewed, line, end_line))
    where = text.span(line, end_line, columns)
    where = type(where)(**{name: getattr(where, name) for name in where.__slots__} | span)
    finding = Finding("id", where, 1, False, 1, "title", "description", "bugs", fix=fix)
    return Tracker({text.version.name: text.version}, lambda file: present).place(finding)


def where(reviewed, line, present, **options):
    at = place(reviewed.split(), line, present.split(), **options)
    return at and (at.line, "stale" if at.stale else "current")


@pytest.mark.parametrize(
    ("reviewed", "line", "present", "expected"),
    [
        ("a b c", 2, "x y a b c", (4, "current")),
        ("a b c", 2, "a B c", (2, "stale")),
        ("a b c", 2, "a c", None),
        ("a b c", 2, "", None),
        ("a b c d e f", 2, "a c d e f b", (6, "current")),
        ("a b c d e f", 2, "a c d e f b x b", None),  # moved, but to where?
        ("f ret g ret h", 2, "f g ret h", None),  # its twin is other code
        ("f ret g ret h", 4, "f g ret h", (3, "current")),
        ("f x ret y g p ret q z w", 3, "g p ret q z w f x ret y", (9, "current")),  # its neighbours tell twins apart
        ("k ret f x ret y m", 5, "k ret g p ret q m", (5, "stale")),
    ],
)
def test_where_a_finding_goes(reviewed, line, present, expected):
    assert where(reviewed, line, present) == expected


def test_a_line_put_back_as_it_was_before_the_change_is_gone():
    assert where("a new c", 2, "a old c", before=tuple(hash_lines(["old"]))) is None


def test_a_deletion_is_gone_once_its_lines_are_back():
    deletion = {"removed": True, "before": tuple(hash_lines(["if", "return"]))}
    assert where("def use end", 2, "top def use end", **deletion) == (3, "current")
    assert where("def use end", 2, "def end", **deletion) == (2, "stale")
    assert where("def use end", 2, "def if return use end", **deletion) is None


def test_a_formatter_moves_the_columns_and_withdraws_the_fix():
    at = place(["x=f(a,b)+1"], 1, ["    x = f(a, b) + 1"], columns=(2, 8))
    assert (at.stale, at.lines[0][at.column : at.end_column], at.fix) == (False, "f(a, b)", None)


def test_a_legacy_file_matches_what_the_editor_decoded():
    at = place(["# caf\ufffd", "x = '\ufffd' + y"], 2, ["# café", "x = 'é' + y"])
    assert (at.line, at.stale, at.fix) == (2, False, None)


LINES = st.lists(st.sampled_from(["", "}", "return x", "  return x", *"abcdefgh"]), min_size=1, max_size=25)


@given(LINES, st.data())
def test_after_any_edits_a_finding_is_on_its_own_text_or_stale(reviewed, data):
    line = data.draw(st.integers(1, len(reviewed)))
    end_line = data.draw(st.integers(line, min(line + 2, len(reviewed))))
    own, present = reviewed[line - 1 : end_line], list(reviewed)
    for _ in range(data.draw(st.integers(1, 5))):
        start = data.draw(st.integers(0, len(present)))
        present[start : start + data.draw(st.integers(0, 3))] = data.draw(LINES)[: data.draw(st.integers(0, 3))]
        at = place(reviewed, line, present, end_line)
        if at:
            under = present[at.line - 1 : at.end_line]
            assert under and (at.stale or list(map(squeeze, under)) == list(map(squeeze, own)))
            assert at.fix is None or under == own
    undone = place(reviewed, line, reviewed, end_line)
    assert (undone.line, undone.stale, undone.fix) == (line, False, ("fixed",))


@pytest.mark.parametrize("seed", range(8))
def test_in_a_long_file_a_finding_follows_its_very_line(seed):
    chance = random.Random(seed)
    reviewed = [f"line {number}" if number % 3 else "}" for number in range(6_000)]
    present = list(enumerate(reviewed, 1))
    for _ in range(40):
        start = chance.randrange(len(present))
        present[start : start + chance.randrange(4)] = [(0, "typed")] * chance.randrange(4)
    now = {origin: line for line, (origin, _) in enumerate(present, 1)}
    for line in chance.sample([number for number in range(1, 6_000) if reviewed[number - 1] != "}"], 12):
        at = place(reviewed, line, [text for _, text in present])
        assert (at.line if at and not at.stale else None) == now.get(line)


@given(*[st.lists(st.sampled_from(["", "a", " a", "é"]), max_size=6)] * 2, st.booleans())
def test_hashes_after_an_edit_are_those_of_the_whole_text(earlier, lines, lossy):
    assert rehash_lines(lines, lossy, earlier, hash_lines(earlier, lossy)) == hash_lines(lines, lossy)
