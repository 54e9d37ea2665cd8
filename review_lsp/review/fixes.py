"""Turning a model's replacement for its quote into whole lines in the file's own indentation."""

from math import gcd

from review_lsp.core.findings import Fix
from review_lsp.core.text import Lines, indentation, is_lossy, printable, split_rows
from review_lsp.core.tracker import lines_digest
from review_lsp.review.anchor import Anchor
from review_lsp.review.secrets import MASK
from review_lsp.review.view import Text


def make_fix(text: Text, anchor: Anchor, quote: str, replacement: str | None) -> Fix | None:
    if not (replacement and replacement.strip() and anchor.columns):
        return None
    span = anchor.span
    original = text.raw[span.line - 1 : span.end_line]
    rows = _trimmed(replacement)
    written = "\n".join(rows)
    # What a mask or an undecoded byte stood for would be lost, and a control character hides what a fix does.
    if MASK in written or is_lossy(written) or is_lossy(span.quote) or printable(written) != written:
        return None
    rows = _indented_like(original, _trimmed(quote), _in_style_of(text.raw, original, rows))
    start, end = anchor.columns
    head, tail = original[0][:start], original[-1][end:]
    if head.strip():
        # Models often quote a part of a line and answer with all of it.
        repeats_head = rows[0].lstrip().startswith(head.lstrip())
        rows[0] = (indentation(head) if repeats_head else head) + rows[0].lstrip()
    if tail.strip() and not (len(tail.strip()) > 1 and rows[-1].endswith(tail.strip())):
        rows[-1] += tail
    return None if rows == list(original) else Fix(tuple(rows), lines_digest(text.raw, span.line, span.end_line))


def _trimmed(text: str) -> list[str]:
    rows = split_rows(text.rstrip())
    while len(rows) > 1 and not rows[0].strip():
        rows.pop(0)
    return rows


def _in_style_of(file: Lines, original: Lines, rows: list[str]) -> list[str]:
    """Tabs where the file has tabs, and spaces where it has spaces."""
    sample = [indentation(line) for line in original if indentation(line)] or [
        indentation(line) for line in file[:2000] if line.strip() and indentation(line)
    ]
    if not sample:
        return rows
    if sample[0][0] == "\t":
        widths = [len(indentation(row)) for row in rows if row.startswith(" ") and row.strip()]
        unit = " " * max(min(gcd(*widths), 4), 2)
        return [indentation(row).replace(unit, "\t") + row.lstrip(" \t") if row[:1] == " " else row for row in rows]
    widths = [len(indentation(line)) for line in file[:2000] if line.strip() and len(indentation(line)) > 1]
    unit = " " * min(widths, default=4)
    return [indentation(row).replace("\t", unit) + row.lstrip(" \t") for row in rows]


def _indented_like(original: Lines, quote: list[str], rows: list[str]) -> list[str]:
    """Models write at the file's depth, at no depth, or at the file's with only the first line stripped."""
    depth, given = indentation(original[0]), indentation(rows[0])
    if given == depth or (given and indentation(quote[0]) == depth):
        return rows
    rest = [row for row in rows[1:] if row.strip()]
    if len(quote) == len(original) > 1 and not given:
        only_first = indentation(quote[-1]) == indentation(original[-1])
    else:
        opens_block = rows[0].endswith((":", "{", "(", "["))
        deep_enough = all(row.startswith(depth) for row in rest)
        only_first = not given and deep_enough and not (rest and opens_block and indentation(rest[0]) == depth)
    if only_first:
        return [depth + rows[0], *rows[1:]]
    return [depth + row.removeprefix(given) if row.strip() else "" for row in rows]
