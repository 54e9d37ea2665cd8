"""Lines, columns and digests of text."""

import hashlib
import re
from collections.abc import Sequence

Lines = Sequence[str]

_SPACE = " \t\f\v\r\n"
_NO_SPACE = str.maketrans("", "", _SPACE)
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


def decode(data: bytes) -> str:
    """Bytes of a legacy encoding become U+FFFD, which keeps every line in its place."""
    return data.decode("utf-8-sig", errors="replace")


def split_rows(text: str) -> list[str]:
    """Split as LSP does. Text that ends in a line break has a last, empty row."""
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def without_last_row(rows: Lines) -> Lines:
    return rows[:-1] if rows and not rows[-1] else rows


def split_lines(text: str) -> Lines:
    return without_last_row(split_rows(text))


def is_lossy(text: str) -> bool:
    return "\ufffd" in text


def comparable(text: str, lossy: bool) -> bytes:
    """An editor decodes a legacy file and we do not, so such texts are compared by their ASCII alone."""
    return text.encode("ascii" if lossy else "utf-8", errors="ignore")


def squeeze(text: str) -> str:
    return text.translate(_NO_SPACE)


def column_of(line: str, ink: int) -> int:
    """The column of the character that has `ink` others before it, not counting white space."""
    for column, character in enumerate(line):
        if character not in _SPACE:
            if not ink:
                return column
            ink -= 1
    return len(line)


def indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def to_units(line: str, column: int, encoding: str) -> int:
    if line.isascii():
        return min(column, len(line))
    codec, width = _CODECS[encoding]
    return len(line[:column].encode(codec, "surrogatepass")) // width


def from_units(line: str, units: int, encoding: str) -> int:
    """A position inside a character counts as its start, and one past the line as its end."""
    if line.isascii():
        return min(units, len(line))
    codec, width = _CODECS[encoding]
    return len(line.encode(codec, "replace")[: units * width].decode(codec, "ignore"))


def digest(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=16).hexdigest()


def printable(text: str) -> str:
    """Spell out what a terminal would obey, and what reorders text, keeping tabs and line breaks."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
