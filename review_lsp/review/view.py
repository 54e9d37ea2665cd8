"""The one masked view through which repository text reaches prompts, tools, anchors and logs."""

import posixpath
from dataclasses import dataclass, replace
from functools import cached_property

from review_lsp.core.findings import Span
from review_lsp.core.locate import Version
from review_lsp.core.text import Lines, decode, split_lines, squeeze
from review_lsp.git.objects import FOLDER, SUBMODULE, SYMLINK, UnreadableError
from review_lsp.git.snapshot import Side, Snapshot
from review_lsp.review.secrets import MASK, Secret, find_secrets, masked, why_secret

MOST_LINE_CHARS = 4_000
_CUT = " [line cut]"
_NOT_TEXT = {FOLDER: "a folder", SYMLINK: "a symbolic link", SUBMODULE: "a submodule's commit"}


class AbsentError(UnreadableError):
    pass


@dataclass(frozen=True)
class Text:
    path: str
    raw: Lines  # for the checks, diffs and hashes only

    @cached_property
    def _scanned(self) -> str:
        # The margin shows a secret that straddles the cut to the scanner whole.
        return "\n".join(line[: MOST_LINE_CHARS + 1_000] for line in self.raw)

    @cached_property
    def _secrets(self) -> list[Secret]:
        return find_secrets(self._scanned, self.path)

    def certain_secrets(self) -> list[tuple[int, int, int, str]]:
        """The line, the columns and the kind of each."""
        found, line, done = [], 1, 0
        for secret in self._secrets:
            if secret.certain:
                line, done = line + self._scanned.count("\n", done, secret.start), secret.start
                start = self._scanned.rfind("\n", 0, secret.start) + 1
                found.append((line, secret.start - start, secret.end - start, secret.kind))
        return found

    @cached_property
    def lines(self) -> Lines:
        if why_secret(self.path):
            return [MASK] * len(self.raw)
        lines = masked(self._scanned, self._secrets).split("\n")
        return [
            line if len(raw) <= MOST_LINE_CHARS else line[:MOST_LINE_CHARS] + _CUT
            for line, raw in zip(lines, self.raw, strict=False)
        ]

    @cached_property
    def version(self) -> Version:
        return Version.of(self.raw)

    def is_altered(self, line: int, end_line: int) -> bool:
        return self.lines[line - 1 : end_line] != self.raw[line - 1 : end_line]

    def span(self, line: int, end_line: int, columns: tuple[int, int] | None = None) -> Span:
        """Whole lines, or from a column of the first to a column of the last raw line."""
        first, last = (self.raw[line - 1], self.raw[end_line - 1]) if self.raw else ("", "")
        start, end = columns or (0, len(last))
        quote = "\n".join(self.lines[line - 1 : end_line])
        ink = len(squeeze(first[:start])), len(squeeze(last[:end]))
        return Span(self.path, line, end_line, *ink, quote, self.version.name)


class View:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._texts: dict[tuple[str, str], Text] = {}

    def text(self, path: str, side: Side = "new") -> Text:
        """Raises `UnreadableError` with the reason."""
        if reason := self.why_hidden(path):
            raise UnreadableError(reason)
        return self.even_if_hidden(path, side)

    def why_hidden(self, path: str) -> str | None:
        return self.snapshot.left_out.get(path) or why_secret(path)

    def even_if_hidden(self, path: str, side: Side = "new") -> Text:
        entry = self.snapshot.entry(path, side)
        if entry is None:
            raise AbsentError("no such file")
        if not entry.is_file:
            raise UnreadableError(_NOT_TEXT[entry.mode])
        if (path, entry.id) not in self._texts:
            data = self.snapshot.read(entry)
            if data.startswith((b"\xff\xfe", b"\xfe\xff")):
                raise UnreadableError("UTF-16 text; save it as UTF-8 to have it read")
            if b"\0" in data[:8000]:
                raise UnreadableError("binary")
            if data.startswith(b"version https://git-lfs."):
                raise UnreadableError("a Git LFS pointer")
            self._texts[path, entry.id] = Text(path, split_lines(decode(data)))
        return self._texts[path, entry.id]

    def text_or_empty(self, path: str) -> Text:
        try:
            return self.even_if_hidden(path)
        except UnreadableError:
            return Text(path, [])

    def blob(self, path: str, side: Side = "new") -> str:
        entry = self.snapshot.entry(path, side)
        return entry.id if entry else ""

    def version(self, path: str, with_copy: bool) -> Version:
        text = self.text_or_empty(path)
        return replace(text.version, text="".join(f"{line}\n" for line in text.lines)) if with_copy else text.version


def inside(path: str, folder: str = "") -> str:
    """A path as a model or a rule file wrote it, from the root. One that leaves the root names nothing."""
    path = posixpath.normpath(posixpath.join(folder, path.strip()))
    return "" if path in (".", "/") else path
