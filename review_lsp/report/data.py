"""The formats that programs read: JSON, SARIF and GitHub's annotations."""

import json
from dataclasses import asdict
from typing import Any
from urllib.parse import quote

from review_lsp import __version__
from review_lsp.core.board import Board, Report
from review_lsp.core.findings import CHECKS, Severity, Span
from review_lsp.core.runs import FileStatus, Outcome
from review_lsp.core.text import one_line, printable
from review_lsp.core.tracker import Placed
from review_lsp.core.usage import Usage
from review_lsp.report import markdown, wording
from review_lsp.report.escape import for_ci_logs

_SARIF_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def render_json(report: Report) -> str:
    board, run = report.board, report.board.run
    return _dumped(
        {
            "outcome": run.outcome if run else None,
            "message": wording.headline(report),
            "notes": run.notes if run else [],
            "scope": str(run.scope) if run else None,
            "provider": run and {"name": run.provider or None, "model": run.model, "credential": run.credential},
            "verdict": asdict(report.verdict),
            "summary": asdict(report.summary),
            "findings": [_finding(at, board) for at in report.shown],
            "fixed": [{"id": f.id, "file": f.span.file, "title": f.title} for f in (run.fixed if run else ())],
            "files": [asdict(file) for file in run.files] if run else [],
            "usage": usage_data(run.usage if run else Usage()),
            "agents": [
                {"agent": a.agent, "model": a.model, **usage_data(a.usage)} for a in (run.agents if run else ())
            ],
        }
    )


def usage_data(usage: Usage) -> dict[str, Any]:
    return asdict(usage) | {"cost_usd": usage.cost_usd and round(usage.cost_usd, 6)}


def _finding(at: Placed, board: Board) -> dict[str, Any]:
    finding, fix = at.finding, at.fix
    return {
        "id": finding.id,
        "file": at.file,
        "line": at.line,
        "end_line": at.end_line,
        "severity": finding.severity,
        "priority": finding.priority,
        "confidence": finding.confidence,
        "title": finding.title,
        "description": finding.description,
        "quote": finding.span.quote,
        "reasoning": finding.reasoning,
        "evidence": [_evidence(span, board) for span in finding.evidence],
        "verification": finding.verification,
        "stale": at.stale,
        "new": bool(board.run and finding.id in board.run.new),
        "fix": None if fix is None else {"line": at.line, "end_line": at.end_line, "replacement": "\n".join(fix)},
    }


def _evidence(span: Span, board: Board) -> dict[str, Any]:
    file, line = board.position(span)
    return {"file": file, "line": line, "quote": span.quote}


def render_sarif(report: Report) -> str:
    board, run = report.board, report.board.run
    complete = bool(run and run.outcome is Outcome.COMPLETE)
    notices = [] if complete else [("error", wording.headline(report))]
    if run:
        notices += [("note", note) for note in run.notes]
        left = (file for file in run.files if file.status is not FileStatus.REVIEWED)
        notices += [("note", f"{file.path}: {file.status}, {file.reason}") for file in left]
    rules = [
        {"id": _rule(checks), "shortDescription": {"text": text}}
        for checks, text in (
            (False, "A fault found by a model's review"),
            (True, "A fault found by a built-in check"),
        )
    ]
    invocation = {
        "executionSuccessful": complete,
        "toolExecutionNotifications": [{"level": level, "message": _message(text)} for level, text in notices],
    }
    only_run = {
        "tool": {"driver": {"name": "review-lsp", "version": __version__, "rules": rules}},
        "invocations": [invocation],
        "columnKind": "unicodeCodePoints",
    }
    # To SARIF, an empty list means a clean review, and none means that there was no review.
    if complete or report.shown:
        only_run["results"] = [_result(at, board) for at in report.shown]
    return _dumped({"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [only_run]})


def _rule(checks: bool) -> str:
    return "ai-review/check" if checks else "ai-review/finding"


def _message(text: str) -> dict[str, str]:
    """In SARIF's plain text, brackets make links and braces placeholders."""
    return {"text": printable(text).translate({ord(c): f"\\{c}" for c in "\\[]"} | {123: "{{", 125: "}}"})}


def _location(file: str, **region: int) -> dict[str, Any]:
    artifact = {"uri": quote(file), "uriBaseId": "%SRCROOT%"}
    return {"physicalLocation": {"artifactLocation": artifact, "region": region}}


def _result(at: Placed, board: Board) -> dict[str, Any]:
    finding = at.finding
    columns = {"startColumn": at.column + 1, "endColumn": at.end_column + 1} if at.end_column else {}
    places = dict.fromkeys(map(board.position, finding.evidence))
    rich = markdown.finding_markdown(at, board).replace("{", "{{").replace("}", "}}")
    return {
        "ruleId": _rule(finding.source == CHECKS),
        "level": _level(at, "note"),
        "message": _message(f"{finding.title}{wording.caveat(at)}\n\n{finding.description}") | {"markdown": rich},
        "locations": [_location(at.file, startLine=at.line, endLine=at.end_line, **columns)],
        "relatedLocations": [_location(file, startLine=line) for file, line in places if line],
        "partialFingerprints": {"reviewLspId/v1": finding.id},
        "properties": {
            "severity": finding.severity,
            "priority": finding.priority,
            "confidence": finding.confidence,
        },
    }


def _level(at: Placed, lowest: str) -> str:
    if at.finding.severity is Severity.IMPORTANT:
        return "error"
    return "warning" if at.finding.severity is Severity.NIT and at.finding.priority == 2 else lowest


def render_github(report: Report) -> str:
    run = report.board.run
    rows = [
        _annotation(
            _level(at, "notice"),
            "\n\n".join(filter(None, (at.finding.description, at.finding.reasoning))),
            file=at.file,
            line=at.line,
            endLine=at.end_line,
            title=at.finding.title + wording.caveat(at),
        )
        for at in report.shown
    ]
    complete = run and run.outcome is Outcome.COMPLETE
    summary = " ".join((wording.headline(report), *(run.notes if run else ())))
    rows.append(_annotation("notice" if complete else "error", summary, title="AI review"))
    for file in run.files if run else ():
        if file.status is not FileStatus.REVIEWED:
            rows.append(for_ci_logs(one_line(f"{file.status}: {file.path} ({file.reason})")))
    return "".join(f"{row}\n" for row in rows)


def _annotation(level: str, message: str, **properties: object) -> str:
    def escaped(text: object, characters: str) -> str:
        return for_ci_logs(printable(str(text)).translate({ord(c): f"%{ord(c):02X}" for c in characters}))

    listed = ",".join(f"{name}={escaped(value, '%:,' + chr(10))}" for name, value in properties.items())
    return f"::{level} {listed}::{escaped(message, '%' + chr(10))}"


def _dumped(value: object) -> str:
    # All ASCII, so no terminal obeys it. "##[" is a command to CI runners, even inside a string.
    return json.dumps(value, indent=2).replace("##", "#\\u0023") + "\n"
