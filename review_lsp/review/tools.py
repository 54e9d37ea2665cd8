"""The four read-only tools. They answer from the snapshot, through the masked view."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from review_lsp.core.errors import ReviewError
from review_lsp.core.text import counted, shorten
from review_lsp.core.tools import Json, ToolSpec
from review_lsp.git.command import GitError
from review_lsp.git.objects import FOLDER, UnreadableError
from review_lsp.git.repository import is_nameable
from review_lsp.git.snapshot import SEARCH_SECONDS
from review_lsp.review.answers import MalformedError, parse, schema_of
from review_lsp.review.diff import named, numbered
from review_lsp.review.material import Material
from review_lsp.review.related import excerpt_rows
from review_lsp.review.secrets import mask
from review_lsp.review.view import inside

_MOST_HITS = 100
_FEW_HITS = 5
_LONGEST_HIT = 240
_DEFAULT_LINES = 300


def _argument(value: object) -> object:
    return value.encode(errors="replace").decode().replace("\0", "")[:2_000] if isinstance(value, str) else value


_Word = Annotated[str, BeforeValidator(_argument)]
_Side = Annotated[Literal["new", "old"] | None, Field(description="old: before the change")]


class _Arguments(BaseModel):
    model_config = ConfigDict(defer_build=True)


class _History(_Arguments):
    path: _Word
    first: int | None = None
    last: int | None = None


class _Read(_History):
    side: _Side = None


class _List(_Arguments):
    path: _Word | None = None


class _Grep(_Arguments):
    pattern: Annotated[_Word, Field(min_length=1)]
    path: Annotated[_Word | None, Field(description="A file or folder; no wildcards")] = None
    side: _Side = None


@dataclass(frozen=True, slots=True)
class Lookup:
    tool: str
    arguments: Json
    result: str

    @property
    def call(self) -> str:
        given = (f"{key}={named(v) if isinstance(v, str) else v}" for key, v in self.arguments.items() if v is not None)
        return f"{self.tool}({', '.join(given)})"


class Tools:
    def __init__(self, material: Material, most_chars: int) -> None:
        self._material, self._view, self._most_chars = material, material.view, most_chars
        self._snapshot = material.view.snapshot
        self._answers: dict[str, Lookup] = {}

    def call(self, name: str, arguments: Json) -> Lookup:
        if name not in _TOOLS:
            return Lookup("unknown", {}, f"There is no such tool. The tools are {', '.join(_TOOLS)}.")
        _, kind, method = _TOOLS[name]
        try:
            checked = parse(kind, arguments)
        except MalformedError as error:
            return Lookup(name, {}, f"Wrong arguments: {error}")
        key = f"{name} {checked!r}"
        if key not in self._answers:
            given = {k: mask(v) if isinstance(v, str) else v for k, v in checked.model_dump(exclude_none=True).items()}
            self._answers[key] = Lookup(name, given, self._answer(method, checked))
        return self._answers[key]

    def _answer(self, method: "_Method", arguments: _Arguments) -> str:
        if self._snapshot.diff_only:
            return "Only the diff is available in this review. Answer from it."
        try:
            return self._capped(method(self, arguments))
        except GitError as error:
            return mask(f"That failed: {error.reason}")
        except ReviewError as error:
            return f"Not available: {error}."

    def _capped(self, rows: Iterable[str]) -> str:
        kept: list[str] = []
        size = 0
        for row in rows:
            if (size := size + len(row) + 1) > self._most_chars and kept:
                return "\n".join([*kept, "[Cut here: the output is too long. Ask for less.]"])
            kept.append(row)
        return "\n".join(kept)

    def _read(self, given: _Read) -> Iterable[str]:
        lines = self._view.text(inside(given.path), given.side or "new").lines
        first = max(given.first or 1, 1)
        last = min(given.last or first + _DEFAULT_LINES - 1, len(lines))
        if first > last:
            return [f"No such lines. The file has {counted(len(lines), 'line')}."]
        more = [f"[Cut here: the file has {len(lines)} lines.]"] if not given.last and last < len(lines) else []
        return [*numbered(lines, first, last), *more]

    def _grep(self, given: _Grep) -> Iterable[str]:
        path, side = inside(given.path or ""), given.side or "new"
        if self._snapshot.entry(path, side) is None:
            raise UnreadableError("no such file or folder")
        search = self._snapshot.grep(given.pattern, path, side)
        hits = [hit for hit in search.hits if is_nameable(hit[0]) and not self._view.why_hidden(hit[0])]
        found = []
        for file, line, _ in hits[:_MOST_HITS]:
            try:
                text = self._view.text(file, side)
            except UnreadableError:
                continue
            found += [(file, line, shown, text.is_altered(line, line)) for shown in text.lines[line - 1 : line]]
        # A match on what the mask hides would let an agent spell a secret out.
        if any(altered for *_, altered in found):
            matching = self._snapshot.matching(given.pattern, [shown for _, _, shown, _ in found])
            found = [hit for index, hit in enumerate(found) if index in matching or not hit[3]]

        notes = []
        if len(hits) > _MOST_HITS:
            notes.append(f"[Cut: only the first {_MOST_HITS} matches are shown. Narrow the search.]")
        elif not search.complete:
            notes.append(f"[Cut: the search passed {SEARCH_SECONDS} s or its output limit. Narrow it.]")
        if search.unseen:
            notes.append(f"[Not searched: {counted(search.unseen, 'file')} that this partial clone lacks.]")
        if len(found) > _FEW_HITS or any(len(shown) > _LONGEST_HIT for _, _, shown, _ in found):
            return [*notes, *_hit_rows((file, line, shown) for file, line, shown, _ in found)]
        # An agent would read around so few hits in its next turn.
        around: dict[str, set[int]] = defaultdict(set)
        for file, line, _, _ in found:
            around[file].update(range(max(line - 2, 1), min(line + 6, len(self._view.text(file, side).lines)) + 1))
        rows = [row for file, lines in around.items() for row in excerpt_rows(self._material, file, lines, side)]
        return [*notes, *(rows or ["No matches."])]

    def _list(self, given: _List) -> Iterable[str]:
        path = inside(given.path or "")
        names = [
            name + "/" * (entry.mode == FOLDER)
            for name, entry in sorted(self._snapshot.children(path).items())
            if is_nameable(name) and not self._view.why_hidden(inside(name, path))
        ]
        return names or ["No such folder."]

    def _history(self, given: _History) -> Iterable[str]:
        path = inside(given.path)
        diff = self._material.diffs.get(path)
        count = len((diff.old if diff else self._view.text(path, "old")).raw)
        if not count:
            return ["No commit has these lines."]
        first, last = max(given.first or 1, 1), given.last or count
        if diff:
            path, first, last = diff.change.old_path, diff.old_line(first), diff.old_line(last)
        first = min(first, count)
        commits = self._snapshot.history(path, first, min(max(last, first), count))
        return mask(commits).split("\n") if commits else ["No commit was found in time."]


def _hit_rows(hits: Iterable[tuple[str, int, str]]) -> list[str]:
    rows, last = [], None
    for file, line, text in hits:
        rows += [f"=== {named(file)}"] * (file != last) + [f"{line}  {shorten(text.strip(), _LONGEST_HIT)}"]
        last = file
    return rows


_Method = Callable[[Tools, Any], Iterable[str]]
_TOOLS: dict[str, tuple[str, type[_Arguments], _Method]] = {
    "read": ("Lines of a file, numbered.", _Read, Tools._read),
    "grep": ("Lines that match a Perl regular expression; a few come with the lines around them.", _Grep, Tools._grep),
    "list": ("The entries of a folder.", _List, Tools._list),
    "history": ("The earlier commits behind these lines.", _History, Tools._history),
}


@cache
def tool_specs() -> tuple[ToolSpec, ...]:
    return tuple(ToolSpec(name, about, schema_of(kind)) for name, (about, kind, _) in _TOOLS.items())
