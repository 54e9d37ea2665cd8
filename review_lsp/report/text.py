"""Findings for a terminal. Text goes in as `Text`, never as Rich's markup."""

import io
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path

from rich.console import Console
from rich.text import Text

from review_lsp.core.board import Board, Report
from review_lsp.core.findings import Answer, Dismissal, Severity, Span
from review_lsp.core.runs import FileReport, FileStatus, Outcome
from review_lsp.core.text import indentation, one_line, printable, shorten
from review_lsp.core.tracker import Placed
from review_lsp.report import wording
from review_lsp.report.markdown import fix_diff

_COLOURS = {Severity.IMPORTANT: "red", Severity.NIT: "yellow", Severity.PRE_EXISTING: "blue"}
_MOST_EXCERPT_LINES = 10


class Page:
    """`root` makes places into links, where the terminal can follow them."""

    def __init__(self, width: int = 100, colour: bool = False, root: Path | None = None) -> None:
        self._width, self._colour, self._root = min(width, 110), colour, root

    def report(self, report: Report) -> str:
        run = report.board.run
        rows = [row for at in report.shown for row in (*self._finding(at, report.board), Text())]
        if run:
            rows += [Text.assemble(("fixed ", "green"), one_line(f"{f.title} ({f.span.file})")) for f in run.fixed]
            rows += self._files(file for file in run.files if file.reason and not run.broke_off)
            rows += [Text()] * bool(rows and rows[-1].plain)
        troubled = run and run.outcome is not Outcome.COMPLETE
        rows.append(Text(wording.headline(report), "bold yellow" if troubled else "bold"))
        if run and run.files:
            verdict = report.verdict
            rows += map(Text, filter(None, [wording.changes(report)]))
            if verdict.correctness != "unknown":
                rows.append(
                    Text(one_line(f"Verdict: {verdict.correctness} ({verdict.confidence:.0%}). {verdict.explanation}"))
                )
            rows.append(Text(wording.footer(run), "dim"))
        rows += [Text(one_line(note), "yellow") for note in (run.notes if run else ())]
        return self._drawn(rows)

    def files(self, files: Iterable[FileReport]) -> str:
        return self._drawn(self._files(files))

    def answer(self, answer: Answer, board: Board) -> str:
        return self._drawn([*self._paragraphs(answer.text, ""), *self._evidence(answer.evidence, board)])

    def dismissals(self, dismissals: Iterable[Dismissal]) -> str:
        rows = [
            Text.assemble(
                (each.finding.id, "dim"),
                f" {one_line(each.finding.span.file)}: {one_line(each.finding.title)}",
                (f" ({one_line(each.reason)})" if each.reason else "", "italic"),
            )
            for each in dismissals
        ]
        return self._drawn(rows or [Text("Nothing is dismissed.")])

    def _finding(self, at: Placed, board: Board) -> Iterator[Text]:
        finding, colour = at.finding, _COLOURS[at.finding.severity]
        yield Text.assemble(self._place(at.file, at.line), " ", (one_line(finding.title), "bold"))
        yield Text.assemble("  ", (wording.standing(at), colour), (f" · {finding.id}", "dim"))
        yield from _excerpt(at, colour)
        yield from self._paragraphs(finding.description, "  ")
        yield from self._paragraphs(f"Reasoning: {finding.reasoning}" if finding.reasoning else "", "  ", "dim")
        yield from self._evidence(finding.evidence, board)
        if at.fix is not None:
            yield Text("  Suggested fix:", "dim")
            for row in fix_diff(at):
                yield Text(f"    {printable(row).expandtabs(4)}", {"-": "red", "+": "green"}.get(row[0], ""))

    def _evidence(self, spans: Iterable[Span], board: Board) -> Iterator[Text]:
        for span in spans:
            quoted = f" {'(removed) ' * span.removed}{shorten(one_line(span.quote), 70)}"
            yield Text.assemble(("  see ", "dim"), self._place(*board.position(span)), (quoted, "dim"))

    def _files(self, files: Iterable[FileReport]) -> Iterator[Text]:
        for file in files:
            style = "red" if file.status is FileStatus.FAILED else "dim"
            reason = f": {one_line(file.reason)}" if file.reason else ""
            yield Text(f"{file.status} {one_line(file.path)}{reason}", style)

    def _place(self, file: str, line: int | None) -> Text:
        link = f" link {(self._root / file).as_uri()}" if self._root else ""
        return Text(printable(file).replace("\n", "\\n") + (f":{line}" if line else ""), f"cyan{link}")

    def _paragraphs(self, text: str, indent: str, style: str = "") -> Iterator[Text]:
        for line in printable(text).split("\n"):
            for row in textwrap.wrap(line, self._width - len(indent), break_long_words=False, break_on_hyphens=False):
                yield Text(indent + row, style)

    def _drawn(self, rows: Iterable[Text]) -> str:
        page = io.StringIO()
        console = Console(file=page, force_terminal=self._colour, color_system="standard" if self._colour else None)
        console.print(Text("\n").join(rows), soft_wrap=True)
        return page.getvalue()


def _excerpt(at: Placed, colour: str) -> Iterator[Text]:
    """From the masked quote, never from the user's file."""
    span = at.finding.span
    quoted = span.quote.split("\n")
    margin = min((len(indentation(line)) for line in quoted if line.strip()), default=0)
    width = len(str(at.line + len(quoted)))
    for number, line in enumerate(quoted[:_MOST_EXCERPT_LINES], at.line):
        gutter = "-" if span.removed else "" if at.stale else str(number)
        yield Text.assemble((f"  {gutter:>{width}} │ ", "dim"), shorten(printable(line[margin:]).expandtabs(4), 200))
    if len(quoted) > _MOST_EXCERPT_LINES:
        yield Text(f"  {'':>{width}} │ …", "dim")
    line = quoted[0]
    exact = len(quoted) == 1 and list(at.lines[at.line - 1 : at.line]) == quoted and not span.removed
    if exact and line.isascii() and len(line) < 200 and line[at.column : at.end_column] != line.strip():
        before = len(printable(line[margin : at.column]).expandtabs(4))
        yield Text.assemble((f"  {'':>{width}} │ ", "dim"), " " * before, ("^" * (at.end_column - at.column), colour))
