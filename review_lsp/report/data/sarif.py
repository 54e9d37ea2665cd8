"""`--format sarif`: SARIF 2.1.0, with what GitHub's code scanning requires on top of it."""

from typing import Any
from urllib.parse import quote

from review_lsp import __version__
from review_lsp.core.board import Board, Report
from review_lsp.core.findings import CHECKS, Finding, Severity
from review_lsp.core.runs import FileStatus, Outcome
from review_lsp.core.text import printable
from review_lsp.core.tracker import Placed
from review_lsp.report import markdown, wording
from review_lsp.report.data.json import dumped

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_RULES = (
    {
        "id": "ai-review/finding",
        "name": "ModelFinding",
        "shortDescription": {"text": "A fault found by a model's review"},
        "fullDescription": {"text": "A language model read the change and reported a fault in the code it quotes."},
        "help": {"text": "A model can be wrong. Check the claim against the code, then mend it or dismiss the alert."},
        "properties": {"precision": "medium"},
    },
    {
        "id": "ai-review/check",
        "name": "BuiltInCheck",
        "shortDescription": {"text": "A fault found by a built-in check"},
        "fullDescription": {"text": "The change adds a secret, a conflict marker, or Python that cannot run."},
        "help": {"text": "No model is involved. Mend the line, and revoke a secret that was pushed."},
        "properties": {"precision": "very-high"},
    },
)


def render_sarif(report: Report) -> str:
    board, run = report.board, report.board.run
    complete = bool(run and run.outcome is Outcome.COMPLETE)
    notices = [] if complete else [("error", wording.headline(report))]
    if run:
        notices += [("note", note) for note in run.notes]
        notices += [
            ("error" if file.status is FileStatus.FAILED else "note", f"{file.path}: {file.status}, {file.reason}")
            for file in run.files
            if file.status is not FileStatus.REVIEWED
        ]
    invocation = {
        "executionSuccessful": complete,
        "toolExecutionNotifications": [{"level": level, "message": _message(text)} for level, text in notices],
    }
    only_run = {
        "tool": {"driver": {"name": "review-lsp", "version": __version__, "rules": _RULES}},
        "invocations": [invocation],
        "columnKind": "unicodeCodePoints",
    }
    # To SARIF, an empty list means a clean review, and none means that there was no review.
    if complete or report.shown:
        only_run["results"] = [_result(at, board) for at in report.shown]
    return dumped({"$schema": _SCHEMA, "version": "2.1.0", "runs": [only_run]})


def level_of(finding: Finding) -> str:
    if finding.severity is Severity.IMPORTANT:
        return "error"
    return "warning" if finding.severity is Severity.NIT and finding.priority == 2 else "note"


def _result(at: Placed, board: Board) -> dict[str, Any]:
    finding = at.finding
    rule = int(finding.source == CHECKS)
    # GitHub shows the first sentence alone where room is short.
    text = f"{finding.title.rstrip('.')}{wording.caveat(at)}.\n\n{finding.description}"
    rich = markdown.finding_markdown(at, board).replace("{", "{{").replace("}", "}}")
    columns = {"startColumn": at.column + 1, "endColumn": at.end_column + 1}
    cited = [(file, line) for file, line in dict.fromkeys(map(board.position, finding.evidence)) if line]
    # GitHub shows a related location only where the message links to it.
    links = ", ".join(f"[{_escaped(f'{file}:{line}')}]({index})" for index, (file, line) in enumerate(cited, 1))
    return {
        "ruleId": _RULES[rule]["id"],
        "ruleIndex": rule,
        "level": level_of(finding),
        "message": {"text": _escaped(text) + (links and f"\n\nEvidence: {links}."), "markdown": rich},
        "locations": [_location(at.file, startLine=at.line, endLine=at.end_line, **columns)],
        "relatedLocations": [
            {"id": index, **_location(file, startLine=line), "message": _message("Evidence.")}
            for index, (file, line) in enumerate(cited, 1)
        ],
        # GitHub's upload action adds `primaryLocationLineHash` itself, and warns of any that it did not compute.
        "partialFingerprints": {"reviewLspId/v1": finding.id},
        "properties": {"severity": finding.severity, "priority": finding.priority, "confidence": finding.confidence},
    }


def _location(file: str, **region: int) -> dict[str, Any]:
    artifact = {"uri": quote(file), "uriBaseId": "%SRCROOT%"}
    return {"physicalLocation": {"artifactLocation": artifact, "region": region}}


def _message(text: str) -> dict[str, str]:
    return {"text": _escaped(text)}


def _escaped(text: str) -> str:
    """In SARIF's plain text, brackets make links and braces placeholders."""
    return printable(text).translate({ord(c): f"\\{c}" for c in "\\[]"} | {ord(c): c * 2 for c in "{}"})
