"""A run's exact log, and its live one."""

import time

from review_lsp.core.events import Activity, Emit, Stage
from review_lsp.core.log import Entry
from review_lsp.core.text import digest, one_line, shorten


class Journal:
    def __init__(self, emit: Emit) -> None:
        self.emit = emit
        self.entries: list[Entry] = []
        self._began = time.monotonic()
        self._first_sent_to: dict[str, str] = {}

    @property
    def seconds(self) -> float:
        return round(time.monotonic() - self._began, 3)

    def stage(self, text: str) -> None:
        self.emit(Stage(one_line(text)))

    def record(self, agent: str, kind: str, text: str) -> None:
        self.entries.append(Entry(self.seconds, agent, kind, text))

    def record_shared(self, agent: str, kind: str, text: str) -> None:
        """Text that many agents get is kept once."""
        first = self._first_sent_to.get(key := digest(text))
        self._first_sent_to.setdefault(key, agent)
        self.record(agent, kind, f"The same as for {first}." if first else text)

    def tell(self, agent: str, kind: str, text: str, detail: str = "") -> None:
        self.record(agent, kind, f"{text}\n{detail}" if detail else text)
        self.emit(Activity(agent, shorten(one_line(f"{kind}: {text}"), 400)))
