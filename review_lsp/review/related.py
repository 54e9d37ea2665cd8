"""The users and definitions of the names in a change, from one search, so that an agent need not ask."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from posixpath import commonprefix, splitext

from review_lsp.git.command import GitError
from review_lsp.git.objects import UnreadableError
from review_lsp.git.snapshot import Side
from review_lsp.review.diff import FileDiff, named, numbered
from review_lsp.review.material import Material
from review_lsp.review.names import block_end, defined_on, enclosing_definition, function_around, is_test

_MOST_NAMES = 60
# A name with more hits than this is too common for a few of them to tell anything.
_MOST_USERS = 12
_MOST_DEFINITIONS = 2
_LONGEST_USER = 25
_LONGEST_DEFINITION = 30
_AROUND_USE = 4
_SECONDS = 1.5

_WORD = re.compile(r"[A-Za-z_]\w{3,}", re.ASCII)
_CALLED_OR_TYPE = re.compile(r"\b(?:[A-Z]\w{3,}|[a-z_]\w{3,}(?=\())", re.ASCII)
_DEFINES = r"^\s*(\w+ ){0,3}(def|class|function|fn|fun|func|interface|struct|enum|type|const)( \([^)]*\))? "
_IMPORT = re.compile(r"\s*(?:import|from|use|using|#|//|\*|/\*)|\s*\w+,$")  # or a comment


@dataclass(frozen=True, order=True)
class _Excerpt:
    rank: tuple[object, ...]
    file: str
    first: int
    last: int


def related_code(material: Material, paths: list[str], most_chars: int) -> str:
    diffs = [material.diffs[path] for path in paths if path in material.diffs]
    if not diffs or material.view.snapshot.diff_only:
        return ""
    chosen: dict[str, set[int]] = defaultdict(set)
    shown = {diff.path: diff.shown for diff in diffs}
    size = 0
    for excerpt in sorted(_excerpts(material, diffs)):
        lines = material.view.text(excerpt.file).lines
        wanted = set(range(max(excerpt.first, 1), min(excerpt.last, len(lines)) + 1))
        wanted -= shown.get(excerpt.file, set()) | chosen[excerpt.file]
        cost = sum(len(lines[line - 1]) + 6 for line in wanted) + len(excerpt.file) * (not chosen[excerpt.file])
        if size + cost <= most_chars:
            size += cost
            chosen[excerpt.file] |= wanted
    return "\n".join(row for file in sorted(chosen) for row in excerpt_rows(material, file, chosen[file]))


def excerpt_rows(material: Material, file: str, numbers: set[int], side: Side = "new") -> Iterator[str]:
    lines = material.view.text(file, side).lines
    for index, number in enumerate(sorted(numbers)):
        if number - 1 not in numbers:
            yield "..." if index else f"=== {named(file)}"
        yield from numbered(lines, number, number)


def _excerpts(material: Material, diffs: list[FileDiff]) -> Iterator[_Excerpt]:
    changed, used = _names(diffs)
    patterns = [rf"\b({'|'.join(changed)})\b"] * bool(changed) + [rf"{_DEFINES}({'|'.join(used)})\b"] * bool(used)
    if not patterns:
        return
    endings = sorted({splitext(path)[1] for path in (*changed.values(), *used.values())})
    try:
        hits = material.view.snapshot.grep("|".join(patterns), endings=endings, seconds=_SECONDS).hits
    except GitError:
        return
    users, definitions = defaultdict(list), defaultdict(list)
    for hit in hits:
        for word in set(_WORD.findall(hit.text)):
            if word in changed and defined_on(hit.text) != word:
                users[word].append(hit)
            elif word in used and re.match(rf"{_DEFINES}{word}\b", hit.text):
                definitions[word].append(hit)

    shown = {diff.path: diff.shown for diff in diffs}
    for found, origins, most in ((users, changed, _MOST_USERS), (definitions, used, _MOST_DEFINITIONS)):
        for name, all_hits in found.items():
            home = origins[name]
            near = [hit for hit in all_hits if not is_test(hit.file) or hit.file == home]
            if len(near) > most:
                near = [hit for hit in near if hit.file.rpartition("/")[0] == home.rpartition("/")[0]]
            unseen = [hit for hit in near if found is definitions or hit.line not in shown.get(hit.file, ())]
            unseen.sort(key=lambda hit: -len(commonprefix([hit.file, home])))
            for place, hit in enumerate(unseen if len(near) <= most else ()):
                if span := _span(material, hit.file, hit.line, name, is_use=found is users):
                    yield _Excerpt((is_test(home), place, found is definitions, len(near)), hit.file, *span)


def _span(material: Material, file: str, line: int, name: str, is_use: bool) -> tuple[int, int] | None:
    try:
        lines = material.view.text(file).lines
    except UnreadableError:
        return None
    if line > len(lines) or name not in lines[line - 1] or _IMPORT.match(lines[line - 1]):
        return None
    if not is_use:
        return line, block_end(lines, line, _LONGEST_DEFINITION) or line + _LONGEST_DEFINITION // 2
    whole = function_around(lines, line, _LONGEST_USER)
    return (whole[0], whole[-1]) if whole else (line - _AROUND_USE, line + _AROUND_USE)


def _names(diffs: list[FileDiff]) -> tuple[dict[str, str], dict[str, str]]:
    """The names whose definitions changed, and those that the new lines use, each with its file."""
    changed: dict[str, str] = {}
    used: dict[str, str] = {}
    for diff in sorted(diffs, key=lambda diff: is_test(diff.path)):
        holders = (enclosing_definition(diff.new.lines, hunk.new_start + 1) for hunk in diff.hunks[:_MOST_NAMES])
        removed = (defined_on(diff.old.lines[line - 1]) for line in sorted(diff.removed))
        for name in (*(holder[0] for holder in holders if holder), *filter(None, removed)):
            if _WORD.fullmatch(name) and len(changed) < _MOST_NAMES:
                changed.setdefault(name, diff.path)
        for line in sorted(diff.added):
            for name in _CALLED_OR_TYPE.findall(diff.new.lines[line - 1]):
                if len(used) < 2 * _MOST_NAMES:
                    used.setdefault(name, diff.path)
    return changed, {name: path for name, path in used.items() if name not in changed}
