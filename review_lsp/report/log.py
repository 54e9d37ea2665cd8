"""A run's log, and a diagnosis, as plain text."""

from collections.abc import Iterable

from review_lsp.core.log import Entry
from review_lsp.core.text import one_line, printable
from review_lsp.service.doctor import Diagnosis


def render_log(entries: Iterable[Entry]) -> str:
    return "".join(
        f"──── {entry.seconds:.2f} s · {one_line(entry.agent)} · {entry.kind}\n{printable(entry.text)}\n\n"
        for entry in entries
    )


def render_diagnosis(diagnosis: Diagnosis) -> str:
    rows = [
        f"{'ok' if check.ok else 'FAIL' if check.required else '--':<5}{check.name:<11}{one_line(check.text)}"
        for check in diagnosis.checks
    ]
    if diagnosis.settings:
        width = max(len(value) for _, value, _ in diagnosis.settings)
        rows += ["", "Settings"]
        rows += [printable(f"  {key:<20}{value:<{width}}  {source}") for key, value, source in diagnosis.settings]
    return "".join(f"{row}\n" for row in rows)
