"""Positions and edits, in each of the protocol's encodings."""

from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st
from lsprotocol import types

from review_lsp.core.text import from_units, to_units
from review_lsp.lsp.documents import Document

WIDTHS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
ENCODINGS = st.sampled_from(list(WIDTHS))
AWKWARD = "aé한🙂\t \f\u2028\x85"


@given(st.text(AWKWARD), ENCODINGS, st.data())
def test_a_column_survives_the_round_trip(line, encoding, data):
    column = data.draw(st.integers(0, len(line)))
    assert from_units(line, to_units(line, column, encoding), encoding) == column
    assert from_units(line, 10_000, encoding) == len(line)


@given(st.text(AWKWARD + "\n", max_size=30), ENCODINGS, st.sampled_from(["\n", "\r\n"]), st.data())
def test_our_copy_of_a_document_stays_the_editors(text, encoding, line_end, data):
    codec, width = WIDTHS[encoding]

    def position(offset):
        above = text[:offset].split("\n")
        return types.Position(len(above) - 1, len(above[-1].encode(codec)) // width)

    document = Document.opened(types.TextDocumentItem("file:///a", "", 1, text.replace("\n", line_end)), Path("a"))
    for _ in range(4):
        start, end = sorted(data.draw(st.integers(0, len(text))) for _ in range(2))
        typed = data.draw(st.text(AWKWARD + "\n", max_size=5))
        span = types.Range(position(start), position(end))
        document.apply(types.TextDocumentContentChangePartial(span, typed.replace("\n", line_end)), encoding)
        text = text[:start] + typed + text[end:]
        assert document.rows == text.split("\n")
