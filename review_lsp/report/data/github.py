"""`--format github`: annotations, as the workflow commands of GitHub Actions."""

from collections import Counter

from review_lsp.core.board import Report
from review_lsp.core.runs import FileStatus, Outcome
from review_lsp.core.text import counted, one_line, printable
from review_lsp.core.tracker import Placed
from review_lsp.report import wording
from review_lsp.report.data.sarif import level_of
from review_lsp.report.escape import for_ci_logs

# The runner keeps this many of each level in a step. It logs the rest with no file, line or title.
_MOST_OF_A_LEVEL = 10


def render_github(report: Report) -> str:
    run = report.board.run
    summary_level = "notice" if run and run.outcome is Outcome.COMPLETE else "error"
    used = Counter([summary_level])  # a failure must not be crowded out
    annotations, logged = [], []
    for at in report.shown:
        level = level_of(at.finding).replace("note", "notice")
        used[level] += 1
        if used[level] <= _MOST_OF_A_LEVEL:
            annotations.append(_finding(level, at))
        else:
            logged.append(f"{wording.standing(at)}: {at.file}:{at.line}: {at.finding.title}. {at.finding.description}")
    more = [f"The log has {counted(len(logged), 'more finding')} than GitHub annotates."] if logged else []
    summary = " ".join((wording.headline(report), *(run.notes if run else ()), *more))
    annotations.append(_annotation(summary_level, summary, title="AI review"))
    left = (file for file in (run.files if run else ()) if file.status is not FileStatus.REVIEWED)
    logged += (f"{file.status}: {file.path} ({file.reason})" for file in left)
    return "".join(f"{row}\n" for row in (*annotations, *(for_ci_logs(one_line(row)) for row in logged)))


def _finding(level: str, at: Placed) -> str:
    finding = at.finding
    message = "\n\n".join(filter(None, (finding.description, finding.reasoning))) or finding.title
    title = finding.title + wording.caveat(at)
    return _annotation(level, message, file=at.file, line=at.line, endLine=at.end_line, title=title)


def _annotation(level: str, message: str, **properties: object) -> str:
    listed = ",".join(name + "=" + _escaped(value, "%\n:,") for name, value in properties.items())
    return f"::{level} {listed}::" + _escaped(message, "%\n")


def _escaped(text: object, characters: str) -> str:
    return for_ci_logs(printable(str(text)).translate({ord(c): f"%{ord(c):02X}" for c in characters}))
