"""What can be said for certain with no model. Only faults that the change brings in are reported."""

import json
import re
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ruff import find_ruff_bin

from review_lsp.config import Check
from review_lsp.core.errors import ReviewError
from review_lsp.core.findings import CHECKS, Finding, Verification
from review_lsp.core.text import decode, is_lossy, one_line, shorten
from review_lsp.review.anchor import span_in
from review_lsp.review.diff import FileDiff
from review_lsp.review.material import Material
from review_lsp.review.secrets import mask

_RUFF_SECONDS = 60
_MARKER = re.compile(r"(<{7}|={7}|>{7})(?: |$)")


def run_check(name: Check, material: Material) -> list[Finding]:
    return list(_CHECKS[name](material))


def _finding(diff: FileDiff, line: int, columns: tuple[int, int] | None, priority: int, *words: str) -> Finding:
    title, description, reasoning = map(mask, words)
    span = span_in(diff.new, diff, line, line, columns)
    return Finding(
        "",
        span,
        priority,
        False,
        1.0,
        shorten(title, 100),
        description,
        CHECKS,
        reasoning,
        (),
        Verification.CONFIRMED,
    )


def _secrets(material: Material) -> Iterator[Finding]:
    for diff in (*material.diffs.values(), *material.withheld):
        seen = set(diff.old.raw)
        for line, start, end, kind in diff.new.certain_secrets():
            if line in diff.added and diff.new.raw[line - 1] not in seen:
                seen.add(diff.new.raw[line - 1])
                yield _finding(
                    *(diff, line, (start, end), 0, f"Secret in the source: {kind}"),
                    "Anyone who can read this repository or its history can use this credential. "
                    "Load it from the environment or a secret store, and revoke it if it was ever pushed.",
                    f"The text has the format of a real credential ({kind}).",
                )


def _conflicts(material: Material) -> Iterator[Finding]:
    for diff in material.diffs.values():
        opened, divided = None, False
        for line in sorted(diff.added):
            marker = found[1][0] if (found := _MARKER.match(diff.new.raw[line - 1])) else None
            if marker == "<":
                opened, divided = line, False
            elif marker == "=":
                divided = True
            elif marker == ">" and opened and divided:
                yield _finding(
                    *(diff, opened, None, 0, "Unresolved merge conflict"),
                    "Both sides of a conflict are still in the file. Keep the right code and remove the markers.",
                    f"The markers run from here over the next {line - opened} lines.",
                )
                opened = None


def _python(material: Material) -> Iterator[Finding]:
    snapshot = material.view.snapshot
    diffs = [diff for diff in material.diffs.values() if diff.path.endswith((".py", ".pyw")) and diff.new.raw]
    # Half a file says nothing about syntax or names, and a conflict has its own finding.
    conflicted = {finding.span.file for finding in _conflicts(material)}
    diffs = [diff for diff in diffs if diff.path not in conflicted and not snapshot.diff_only]
    if not diffs:
        return
    problems = _ruff(diffs, snapshot.scratch)
    for index, diff in enumerate(diffs):
        before, after = problems[f"old{index}.py"], problems[f"new{index}.py"]
        # A file that never parsed is a template or another dialect.
        if any(map(_is_syntax_error, before)) or _has_legacy_name(diff, after):
            continue
        said = {problem["message"] for problem in before}
        for problem in [each for each in after if _is_syntax_error(each)][:1] or after:
            if problem["message"] not in said:
                said.add(problem["message"])
                yield _python_finding(diff, problem)


def _is_syntax_error(problem: dict[str, Any]) -> bool:
    return problem["code"] in (None, "invalid-syntax")


def _has_legacy_name(diff: FileDiff, problems: list[dict[str, Any]]) -> bool:
    """A letter that we could not decode is no fault of the file."""
    lines = (
        diff.new.raw[min(each["location"]["row"], len(diff.new.raw)) - 1] for each in problems if _is_syntax_error(each)
    )
    return any(map(is_lossy, lines))


def _python_finding(diff: FileDiff, problem: dict[str, Any]) -> Finding:
    start, end, message = problem["location"], problem["end_location"], one_line(problem["message"])
    line = min(start["row"], len(diff.new.raw))
    marked = diff.new.raw[line - 1][start["column"] - 1 : end["column"] - 1].strip()
    columns = (start["column"] - 1, end["column"] - 1) if marked and end["row"] == line else None
    if _is_syntax_error(problem):
        words = (
            "Python cannot parse this file, so importing or running it fails.",
            "Ruff's parser stops here.",
        )
        return _finding(diff, line, columns, 0, f"Syntax error: {message}", *words)
    return _finding(
        *(diff, line, columns, 1, message),
        "Nothing in this file defines or imports the name, so Python raises `NameError` when it gets here.",
        "Ruff (F821) reports it after the change and did not before.",
    )


def _ruff(diffs: list[FileDiff], scratch: Path) -> dict[str, list[dict[str, Any]]]:
    """One process for both sides of every file, in a folder of ours, with no settings of the repository."""
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        for index, diff in enumerate(diffs):
            for side, text in (("old", diff.old), ("new", diff.new)):
                if text.raw:
                    Path(folder, f"{side}{index}.py").write_bytes("".join(f"{line}\n" for line in text.raw).encode())
        # `__path__` is defined in a package's `__init__.py`, a name that these copies do not keep.
        options = ("--isolated", "--no-cache", "--no-respect-gitignore", "--config=builtins=['__path__']")
        report = ("--select=F821", "--target-version=py314", "--exit-zero", "--output-format=json")
        try:
            result = subprocess.run(
                [find_ruff_bin(), "check", *options, *report, "."],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_RUFF_SECONDS,
                check=True,
            )
            found = json.loads(result.stdout)
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            cause = decode(getattr(error, "stderr", None) or b"") or type(error).__name__
            raise ReviewError(f"Ruff could not check the Python files: {shorten(one_line(cause), 200)}") from None
    problems = defaultdict(list)
    for problem in found:
        problems[Path(problem["filename"]).name].append(problem)
    return problems


_CHECKS: dict[Check, Callable[[Material], Iterator[Finding]]] = {
    "secrets": _secrets,
    "conflicts": _conflicts,
    "python": _python,
}
