"""Our own copy of the editor's buffers. pygls's splits lines where LSP does not, and so drifts."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from lsprotocol import types
from pygls.uris import to_fs_path

from review_lsp.core.text import Lines, from_units, split_rows, without_last_row

_LINE_END = re.compile(r"\r\n|\r|\n")


def path_of(uri: str) -> Path | None:
    """The real path behind any spelling of a file's URI."""
    path = to_fs_path(uri) if urlsplit(uri).scheme == "file" else None
    return Path(os.path.realpath(path)) if path and "\0" not in path else None


def line_end_of(text: str) -> str | None:
    return found[0] if (found := _LINE_END.search(text)) else None


@dataclass
class Document:
    uri: str
    path: Path
    version: int
    rows: list[str]  # replaced on each edit, never changed, so a review in another thread may keep it
    line_end: str | None
    orphaned: bool = False  # its file has vanished from disk since it was opened

    @classmethod
    def opened(cls, item: types.TextDocumentItem, path: Path) -> "Document":
        return cls(item.uri, path, item.version, split_rows(item.text), line_end_of(item.text))

    @property
    def lines(self) -> Lines:
        rows = without_last_row(self.rows)
        return [rows[0][1:], *rows[1:]] if rows and rows[0].startswith("\ufeff") else rows

    def apply(self, change: types.TextDocumentContentChangeEvent, encoding: str) -> None:
        if not isinstance(change, types.TextDocumentContentChangePartial):
            self.rows, self.line_end = split_rows(change.text), line_end_of(change.text) or self.line_end
            return
        self.line_end = self.line_end or line_end_of(change.text)
        (first, start), (last, end) = (self._at(each, encoding) for each in (change.range.start, change.range.end))
        edited = split_rows(self.rows[first][:start] + change.text + self.rows[last][end:])
        self.rows = [*self.rows[:first], *edited, *self.rows[last + 1 :]]

    def _at(self, position: types.Position, encoding: str) -> tuple[int, int]:
        if position.line >= len(self.rows):
            return len(self.rows) - 1, len(self.rows[-1])
        return position.line, from_units(self.rows[position.line], position.character, encoding)
