"""Which changed files are not worth a review, and why."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from review_lsp.git.snapshot import Snapshot
from review_lsp.review.rules import Rule, patterns

_KINDS = {
    "lock": (
        "a lock file",
        ("*.lock", "*.lockb", "*.lockfile", "*-lock.json", "*-lock.yaml", "*.lock.json", "*.lock.hcl", "go.sum",
         "go.work.sum", "npm-shrinkwrap.json", "Package.resolved", "pylock.toml", "pylock.*.toml"),
    ),
    "vendored": (
        "vendored code",
        ("/vendor/", "vendored/", "_vendor/", "node_modules/", "third_party/", "third-party/", "bower_components/",
         "site-packages/", ".venv/", "Pods/", ".yarn/", "**/vendor/*.*/**", "**/assets/vendor/", "**/static/vendor/"),
    ),
    "minified": ("minified", ("*.min.js", "*.min.mjs", "*.min.css", "*.js.map", "*.css.map")),
}  # fmt: skip
_ATTRIBUTES = {"linguist-generated": "generated", "linguist-vendored": "vendored"}

# Only a line that says nothing else counts. Finders honour looser wording.
_INSTRUCTION = re.compile(
    r"""[\s>*+\d.)-]* (?:please\s)?
    (?: (?P<keep> (?:do\snot|don['’]t|never)\s(?:skip|ignore) | (?:(?:always|also|do)\s)?review )
      | (?:always\s)?(?:skip|ignore|exclude) | (?:do\snot|don['’]t|never)\sreview )
    [*:]*\s (?:(?:all|any|the)\s)*
    (?:(?:files?|changes|everything|anything|code)\s(?:in|under|inside|within|matching|to)\s(?:the\s)?)?
    (?P<targets>.+?) (?:\s(?:folder|directory|files?))? (?:\stoo)? [.!*]*""",
    re.VERBOSE | re.IGNORECASE,
)
_TARGET = re.compile(r"""[`"'“‘](?P<quoted>[^`"'”’]+)[`"'”’]|(?P<bare>[^\s,]+)""")
_PATH = re.compile(r"/|\*|\.\w+$")
_KIND_WORD = re.compile(r"(lock|vendor|minified|generated)(?:ed|-?files?)?", re.IGNORECASE)
_FILLERS = {"and", "or", "file", "files", "code"}


@dataclass(frozen=True)
class _Clause:
    matches: Callable[[str, str | None], bool]  # takes the path and the kind that it is so far skipped as
    reason: str | None  # None brings the file back
    kind: str | None = None


def skip_reasons(snapshot: Snapshot, paths: list[str], rules: list[Rule], skip: tuple[str, ...]) -> dict[str, str]:
    """The last word counts: defaults, then attributes, then rule files from the root down, then settings."""
    clauses = [
        *(_by_pattern(globs, "defaults", reason, kind) for kind, (reason, globs) in _KINDS.items()),
        *_from_attributes(snapshot, paths),
        *(clause for rule in rules for clause in _from_rule(rule)),
        *(
            _by_pattern((glob.removeprefix("!"),), "`skip`", None if glob[:1] == "!" else f"`skip` has {glob}")
            for glob in skip
        ),
    ]
    reasons = {}
    for path in paths:
        reason = kind = None
        for clause in clauses:
            if clause.matches(path, kind):
                reason, kind = clause.reason, clause.kind
        if reason:
            reasons[path] = reason
    return reasons


def _by_pattern(globs: tuple[str, ...], source: str, reason: str | None, kind: str | None = None) -> _Clause:
    spec = patterns((glob.removeprefix("./") for glob in globs), source)
    return _Clause(lambda path, _: spec.match_file(path), reason, kind)


def _from_attributes(snapshot: Snapshot, paths: list[str]) -> Iterator[_Clause]:
    values = snapshot.attributes(paths, list(_ATTRIBUTES))

    def clauses(name: str, kind: str) -> Iterator[_Clause]:
        yield _Clause(lambda path, _: values.get((path, name)) is True, f"marked {name}", kind)
        kinds = ("vendored",) if kind == "vendored" else ("lock", "minified")
        yield _Clause(lambda path, was: values.get((path, name)) is False and was in kinds, None)

    for name, kind in _ATTRIBUTES.items():
        yield from clauses(name, kind)


def _from_rule(rule: Rule) -> Iterator[_Clause]:
    for line in rule.prose.split("\n"):
        if len(line) < 500 and (said := _INSTRUCTION.fullmatch(" ".join(line.split()))):
            targets = _targets(said["targets"])
            if targets and (said["keep"] or targets[0]):
                yield _rule_clause(rule, *targets, keep=bool(said["keep"]))


def _targets(text: str) -> tuple[list[str], set[str]] | None:
    """The patterns and the kinds that the words name. None if any word is something else."""
    globs, kinds = [], set()
    for found in _TARGET.finditer(text):
        word = found["quoted"] or found["bare"]
        if _PATH.search(word):
            globs.append(word.replace("\\", "/"))
        elif kind := _KIND_WORD.fullmatch(word):
            kinds.add(kind[1].lower().replace("vendor", "vendored"))
        elif word.lower() not in _FILLERS:
            return None
    return globs, kinds


def _rule_clause(rule: Rule, globs: list[str], kinds: set[str], keep: bool) -> _Clause:
    spec = patterns((glob.removeprefix("./") for glob in globs), rule.path)

    def matches(path: str, kind: str | None) -> bool:
        # People write such a path from the rule's folder or from the root.
        named = spec.match_file(path.removeprefix(rule.folder)) or any(
            glob.startswith(rule.folder) and spec.match_file(path) for glob in globs if rule.folder
        )
        return rule.governs(path) and (named or (keep and kind in kinds))

    return _Clause(matches, None if keep else f"{rule.path} skips {', '.join(globs)}")
