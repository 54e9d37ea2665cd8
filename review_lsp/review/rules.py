"""A team's rule files, each with what it governs."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from pathspec import GitIgnoreSpec

from review_lsp.core.errors import UsageError
from review_lsp.core.text import decode
from review_lsp.git.objects import FOLDER, SYMLINK, UnreadableError
from review_lsp.git.snapshot import folders_above
from review_lsp.review.view import AbsentError, Text, View, inside

_NAMES = ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md", "REVIEW.md", ".cursor/BUGBOT.md")
_COPILOT = ".github/copilot-instructions.md"
_MOST_IMPORT_DEPTH = 5
_IMPORT = re.compile(r"(?:^|\s)@([^\s`]*[^\s`.,;:!?)])")
_FENCED = re.compile(r"^ *(`{3,}|~{3,}).*?(?:^ *\1|\Z)", re.DOTALL | re.MULTILINE)
_CODE_SPAN = re.compile(r"`[^`\n]*`")
_PATHS = re.compile(r"\A---\n(?:(?!---).*\n)*?paths:(.*\n(?:[ \t]*-[ \t].*\n)*)")
_GLOB = re.compile(r"""(?:[^\s,"'{}]|\{[^{}]*\})+""")
_BRACES = re.compile(r"\{([^{}]*)\}")


@dataclass(frozen=True)
class Rule:
    path: str
    folder: str  # "" or with its closing slash
    text: str
    globs: tuple[str, ...] = ()  # narrow it within its folder

    @property
    def prose(self) -> str:
        return _FENCED.sub("", self.text)

    @property
    def reach(self) -> str:
        where = f"the folder {self.folder}" if self.folder else "the whole repository"
        return f"{', '.join(self.globs)} in {where}" if self.globs else where

    def governs(self, path: str) -> bool:
        below = path.removeprefix(self.folder)
        return path.startswith(self.folder) and (not self.globs or self._spec.match_file(below))

    @cached_property
    def _spec(self) -> GitIgnoreSpec:
        return patterns([each for glob in self.globs for each in _expand(glob)], self.path)


def patterns(globs: Iterable[str], source: str) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec.from_lines(globs)
    except (ValueError, re.error) as error:
        raise UsageError(f"{source}: a path pattern is not valid: {error}.") from None


def load_rules(view: View, paths: list[str]) -> list[Rule]:
    """From the root down, so that the nearest rule has the last word."""
    rules: dict[tuple[str, str], Rule] = {}

    def add(path: str, folder: str, globs: tuple[str, ...] = (), depth: int = 0) -> None:
        text = _read(view, path, required=not depth)
        if text is None or (text.path, folder) in rules:
            return
        content = "".join(f"{line}\n" for line in text.lines)
        if listed := _PATHS.match(content):
            words = _GLOB.findall(listed[1].strip().removeprefix("[").removesuffix("]"))
            globs = tuple(word for word in words if word != "-")
        rule = rules[text.path, folder] = Rule(text.path, folder, content, globs)
        if depth < _MOST_IMPORT_DEPTH:
            for target in _IMPORT.findall(_CODE_SPAN.sub("", rule.prose)):
                add(inside(target, text.path.rpartition("/")[0]), folder, globs, depth + 1)

    add(_COPILOT, "")
    for folder in folders_above(paths):
        for path in (*_markdown_below(view, f"{folder}.claude/rules"), *(folder + name for name in _NAMES)):
            add(path, folder)
    return [rule for rule in rules.values() if rule.text.strip() and any(map(rule.governs, paths))]


def _read(view: View, path: str, required: bool) -> Text | None:
    snapshot = view.snapshot
    try:
        entry = snapshot.entry(path, snapshot.policy)
        if entry and entry.mode == SYMLINK:
            path, required = inside(decode(snapshot.read(entry)), path.rpartition("/")[0]), False
        return view.text(path, snapshot.policy) if entry and entry.mode != FOLDER else None
    except UnreadableError as error:
        if required and not isinstance(error, AbsentError):
            raise UsageError(f"The rule file {path} cannot be used: {error}.") from None
        return None


def _markdown_below(view: View, folder: str) -> Iterator[str]:
    for name, entry in sorted(view.snapshot.children(folder, view.snapshot.policy).items()):
        if entry.mode == FOLDER:
            yield from _markdown_below(view, f"{folder}/{name}")
        elif name.endswith(".md"):
            yield f"{folder}/{name}"


def _expand(glob: str) -> list[str]:
    globs = [glob]
    while len(globs) < 200 and (found := _BRACES.search(globs[0])):
        globs = [_BRACES.sub(each.strip().replace("\\", r"\\"), g, 1) for g in globs for each in found[1].split(",")]
    return globs
