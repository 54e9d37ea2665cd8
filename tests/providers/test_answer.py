import json

import jsonschema
from hypothesis import given, settings
from hypothesis import strategies as st

from review_lsp.providers.answer import AnswerReader, parse
from review_lsp.providers.codex import strict
from review_lsp.providers.protocol import Answered, Field, Item
from tests.providers.harness import PERSONA

TEXT = st.text('"\\{}[],: \né💥a') | st.just("findings")
VALUE = st.recursive(
    st.none() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(VALUE, st.lists(VALUE, max_size=4), VALUE, st.integers(1, 9), st.sampled_from([None, 1]))
def test_every_item_is_reported_once_however_the_text_is_cut(before, items, after, size, indent):
    answer = {"before": before, "findings": items, "after": after}
    text = json.dumps(answer, indent=indent, ensure_ascii=False)
    reader = AnswerReader("findings")
    streamed = [item for at in range(0, len(text), size) for item in reader.feed(text[at : at + size])]
    assert streamed == [Field("before", before)] * isinstance(before, str) + [Item(item) for item in items]
    assert reader.finish() == [Answered(answer)]


def test_an_item_is_reported_at_its_closing_brace_and_a_broken_one_spares_the_next():
    reader = AnswerReader("findings")
    assert reader.feed('{"findings": [{"a": 1}') == [Item({"a": 1})]
    assert reader.feed(', {"a": oops}, {"a": "raw\nbreak"}') == [
        Item('{"a": oops}'),
        Item({"a": "raw\nbreak"}),
    ]


def test_a_repeated_or_unstreamed_answer_reports_only_what_is_new():
    reader = AnswerReader("findings")
    reader.feed('{"findings": [{"a": 1}, {"a"')
    assert reader.finish('{"findings": [{"a": 1}, {"a": 2}]}')[:-1] == [Item({"a": 2})]


def test_what_counts_as_an_answer():
    assert parse('```json\n{"a": 1}\n```\n') == {"a": 1}
    for text in ("", "[1]", "Fine.", "[" * 100_000, "```" + " " * 100_000):
        assert parse(text) == text


def test_the_strict_schema_requires_everything_and_allows_nothing_new():
    check = jsonschema.Draft202012Validator(strict(PERSONA.schema)).is_valid
    finding = {"title": "t", "line": 1, "fix": {"text": "x"}}
    assert check({"findings": [finding], "verdict": None})
    assert not check({"findings": [{"title": "t"}], "verdict": None})
    assert not check({"findings": [finding | {"fix": {"text": "x", "more": 1}}], "verdict": None})
    assert "default" not in json.dumps(strict(PERSONA.schema))
