"""`--format json`. Programs rely on its field names."""

import json
from dataclasses import asdict
from typing import Any

from review_lsp.core.board import Board, Report
from review_lsp.core.findings import Span
from review_lsp.core.tracker import Placed
from review_lsp.core.usage import Usage
from review_lsp.report import wording


def render_json(report: Report) -> str:
    board, run = report.board, report.board.run
    return dumped(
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


def dumped(value: object) -> str:
    # All ASCII, so no terminal obeys it. "##[" is a command to CI runners, even inside a string.
    return json.dumps(value, indent=2).replace("##", "#\\u0023") + "\n"
