"""Findings as diagnostics, hovers, code actions and the status that our plugins draw."""

from dataclasses import asdict, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lsprotocol import types

from review_lsp.core.board import Report
from review_lsp.core.runs import FileStatus
from review_lsp.core.text import from_units, one_line, shorten, to_units
from review_lsp.core.tracker import Placed
from review_lsp.lsp.client import Client
from review_lsp.lsp.documents import Document
from review_lsp.lsp.root import Root
from review_lsp.report import data, markdown, wording

if TYPE_CHECKING:
    from review_lsp.config import Settings

SOURCE = "ai-review"
RUN_KIND = "source.aiReview"
RUN_ON_BRANCH = "Run AI review on the branch"
DEFAULT_QUESTION = "Walk me through how this goes wrong, step by step."
_LEVELS = {level.name.lower(): level.value for level in types.DiagnosticSeverity}


class Presenter:
    def __init__(self, root: Root, client: Client) -> None:
        self._root, self._client = root, client
        self._buffers = root.buffers()

    def document(self, at: Placed) -> Document | None:
        return None if at.on_copy else self._buffers.get(at.file)

    def uri(self, at: Placed) -> str:
        return copy.as_uri() if (copy := self._root.copy_of(at)) else self.file_uri(at.file)

    def file_uri(self, file: str) -> str:
        document = self._buffers.get(file)
        return document.uri if document else _uri(self._root.spelled, file)

    def diagnostic(self, at: Placed, settings: "Settings") -> dict[str, Any]:
        """As JSON: a keystroke sends all of a file's, and lsprotocol's classes would double the time."""
        finding = at.finding
        level = _LEVELS[
            getattr(settings, "level_pre_existing" if finding.pre_existing else f"level_p{finding.priority}")
        ]
        return {
            "range": self._range(at),
            "message": one_line(finding.title) + wording.caveat(at),
            "severity": max(level, _LEVELS["information"]) if at.stale else level,
            "code": finding.id,
            "source": SOURCE,
            "data": {"id": finding.id},
        }

    def hover(self, placed: list[Placed], position: types.Position) -> types.Hover | None:
        """Anywhere on a finding's lines; where several share one, those under the cursor."""
        line = position.line + 1
        on_line = [at for at in placed if at.line <= line <= at.end_line]
        if not on_line:
            return None
        text = on_line[0].lines[line - 1] if on_line[0].lines else ""
        cursor = line, from_units(text, position.character, self._client.encoding)
        found = [at for at in on_line if (at.line, at.column) <= cursor <= (at.end_line, at.end_column)] or on_line
        found.sort(key=lambda at: at.finding.priority)
        parts = (markdown.hover(at, self._root.board, lambda f, n: f"{self._link(f)}#L{n}") for at in found)
        return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, "\n\n---\n\n".join(parts)))

    def actions(self, placed: list[Placed], lines: range, settings: "Settings") -> list[types.CodeAction]:
        """By our own ranges: after an edit, editors send none of ours in the request."""
        found = [at for at in placed if at.line - 1 < lines.stop and lines.start < at.end_line]
        actions = []
        for at in found:
            name, title = at.finding.id, shorten(one_line(at.finding.title), 60)
            diagnostics = [self._client.typed(self.diagnostic(at, settings), types.Diagnostic)]
            if edit := self.edit(at):
                actions.append(
                    types.CodeAction(f"Apply fix: {title}", types.CodeActionKind.QuickFix, diagnostics, edit=edit)
                )
            offers: list[tuple[str, str, dict[str, object]]] = [
                ("Copy finding", "copy", {}),
                ("Copy as a prompt for a coding agent", "copy", {"format": "prompt"}),
                ("Dismiss", "dismiss", {}),
            ]
            if self._client.has_plugin:
                offers += [("Dismiss with a reason…", "dismiss", {"askReason": True}), ("Ask about this…", "ask", {})]
            else:
                offers.append(("Ask how this goes wrong", "ask", {"question": DEFAULT_QUESTION}))
            for label, command, more in offers:
                named = f"{label}: {title}" if len(found) > 1 else label
                actions.append(self._action(named, command, diagnostics, id=name, **more))
        if found:
            actions.append(self._action("Copy all findings", "copy", None))
            actions.append(self._action("Copy all as a prompt for a coding agent", "copy", None, format="prompt"))
        return actions

    def edit(self, at: Placed) -> types.WorkspaceEdit | None:
        if at.on_copy or at.fix is None:
            return None
        document = self.document(at)
        line_end = (document.line_end if document else None) or self._root.line_end(at.file) or "\n"
        whole = replace(at, column=0, end_column=len(at.lines[at.end_line - 1]))
        edit = types.TextEdit(self._client.typed(self._range(whole), types.Range), line_end.join(at.fix))
        if not self._client.versions_edits:
            return types.WorkspaceEdit({self.uri(at): [edit]})
        target = types.OptionalVersionedTextDocumentIdentifier(self.uri(at), document.version if document else None)
        return types.WorkspaceEdit(document_changes=[types.TextDocumentEdit(target, [edit])])

    def status(self) -> dict[str, Any]:
        root, report = self._root, self._root.report()
        told = told_report(root, report)
        run = told.board.run
        return {
            "root": root.uri,
            "state": "running" if root.stage is not None else run.outcome if run else "idle",
            "stage": root.stage,
            "message": wording.headline(told),
            "counts": wording.counts(report),
            "changes": wording.changes(told),
            "details": wording.footer(run) if run and run.provider else "",
            "notes": list(map(one_line, run.notes)) if run else [],
            "needsProvider": bool(run and not run.model and run.problems and run.provider == "checks"),
            "scope": one_line(str(root.scope)),
            "isCheckout": root.project.request is not None,
            "owner": root.owner.uri if root.owner else None,
            "hidden": root.hidden,
            "summary": asdict(report.summary),
            "verdict": asdict(told.verdict) | {"explanation": one_line(told.verdict.explanation)},
            "usage": data.usage_data(run.usage) if run else None,
            "findings": [self._row(at) for at in report.shown],
            "dismissed": [
                {
                    "id": name,
                    "file": one_line(d.finding.span.file),
                    "title": one_line(d.finding.title),
                    "reason": d.reason,
                }
                for name, d in root.board.dismissals.items()
            ],
            "files": [
                {"path": one_line(file.path), "status": file.status, "reason": one_line(file.reason or "")}
                for file in (run.files if run else ())
                if file.status is not FileStatus.REVIEWED
            ],
        }

    def _row(self, at: Placed) -> dict[str, Any]:
        finding = at.finding
        return {
            "id": finding.id,
            "uri": self.uri(at),
            "range": self._range(at),
            "file": one_line(at.file),
            "line": at.line,
            "severity": finding.severity,
            "priority": finding.priority,
            "title": one_line(finding.title),
            "verification": finding.verification,
            "stale": at.stale,
            "hasFix": not at.on_copy and at.fix is not None,
        }

    def _link(self, file: str) -> str:
        return _uri(self._root.spelled, file)  # ours, as an editor's own may hold a ")"

    def _range(self, at: Placed) -> dict[str, dict[str, int]]:
        return {"start": self._position(at, at.line, at.column), "end": self._position(at, at.end_line, at.end_column)}

    def _position(self, at: Placed, line: int, column: int) -> dict[str, int]:
        text, document = at.lines[line - 1] if at.lines else "", self.document(at)
        if line == 1 and document and document.rows[0].startswith("\ufeff"):
            text, column = "\ufeff" + text, column + 1
        return {"line": line - 1, "character": to_units(text, column, self._client.encoding)}

    def _action(
        self, title: str, name: str, diagnostics: list[types.Diagnostic] | None, **given: object
    ) -> types.CodeAction:
        return command_action(title, types.CodeActionKind.QuickFix, name, diagnostics, uri=self._root.uri, **given)


@lru_cache(maxsize=2_000)
def _uri(root: Path, file: str) -> str:
    return (root / file).as_uri()


def told_report(root: Root, report: Report) -> Report:
    """The findings that stand, under the outcome of the user's last request."""
    return Report(replace(report.board, run=root.aside), report.placed) if root.aside else report


def command_action(
    title: str, kind: str, name: str, diagnostics: list[types.Diagnostic] | None = None, **given: object
) -> types.CodeAction:
    return types.CodeAction(
        title, kind, diagnostics, command=types.Command(title, command=f"review-lsp.{name}", arguments=[given])
    )


def run_actions(uri: str, root: Root | None, has_plugin: bool) -> list[types.CodeAction]:
    """What an editor with no plugin has in place of commands."""
    if root and root.stage is not None:
        return [command_action("Cancel AI review", RUN_KIND, "cancel", uri=uri)]
    actions = [command_action("Run AI review", RUN_KIND, "run", uri=uri)]
    if root and root.scope.kind != "worktree":
        actions.append(command_action("Run AI review on the working tree", RUN_KIND, "run", uri=uri, scope="worktree"))
    elif not has_plugin:
        actions.append(command_action(RUN_ON_BRANCH, RUN_KIND, "run", uri=uri, scope="base"))
    return actions
