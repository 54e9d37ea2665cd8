"""The terminal: results on stdout; progress, questions and errors on stderr."""

import asyncio
import contextlib
import io
import os
import shutil
import signal
import sys
from collections.abc import Coroutine, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from review_lsp.core.events import Activity, Event, Found, Stage
from review_lsp.core.text import one_line
from review_lsp.report.escape import for_ci_logs

if TYPE_CHECKING:
    from rich.status import Status

    from review_lsp.report.text import Page

T = TypeVar("T")


def set_up_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")


def write(text: str) -> None:
    """For output that has its own escaping. A reader that has left changes nothing, not even the exit status."""
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def say(text: str) -> None:
    write(for_ci_logs(text))


def complain(text: str) -> None:
    with contextlib.suppress(BrokenPipeError):
        print(for_ci_logs(f"review-lsp: {one_line(text)}"), file=sys.stderr, flush=True)


def page(root: Path | None = None) -> "Page":
    from review_lsp.report.text import Page

    if not _is_screen(sys.stdout):
        return Page()
    return Page(shutil.get_terminal_size().columns, not os.environ.get("NO_COLOR"), root)


def interruptible(work: Coroutine[Any, Any, T]) -> T:
    """Ctrl-C, a kill and a closed terminal all cancel the work once, so that it stops spending and reports."""

    async def guarded() -> T:
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task

        def cancel(number: int, _: object) -> None:
            signal.signal(number, signal.SIG_DFL)
            loop.call_soon_threadsafe(task.cancel)

        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
                signal.signal(getattr(signal, name), cancel)
        return await work

    return asyncio.run(guarded())


def _is_screen(stream: Any) -> bool:
    return bool(stream and stream.isatty()) and os.environ.get("TERM") != "dumb"


class Progress:
    """A spinner with the stage and the last activity, or with `verbose` every activity."""

    def __init__(self, verbose: bool = False) -> None:
        self._verbose = verbose
        self._stage = self._activity = ""
        self._status: Status | None = None
        self._found: set[str] = set()

    def __enter__(self) -> "Progress":
        if _is_screen(sys.stderr):
            from rich.console import Console

            self._status = Console(stderr=True).status("")
            self._status.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._status:
            self._status.stop()

    def emit(self, event: Event) -> None:
        match event:
            case Stage(text):
                self._stage = text
            case Activity():
                self._activity = str(event)
                if self._verbose:
                    complain(self._activity)
            case Found(finding, _):
                self._found.add(finding.id)
        if self._status:
            from rich.text import Text

            found = f" · {len(self._found)} found" if self._found else ""
            line = Text.assemble(self._stage, found, ("\n  " + self._activity, "dim"))
            line.no_wrap, line.overflow = True, "ellipsis"
            self._status.update(line)

    async def choose(self, question: str, choices: Sequence[str]) -> str | None:
        if not (self._status and sys.stdin and sys.stdin.isatty()):
            return None
        self._status.stop()
        handler = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            return _prompt(question, choices)
        finally:
            signal.signal(signal.SIGINT, handler)
            self._status.start()


def _prompt(question: str, choices: Sequence[str]) -> str | None:
    listed = "".join(f"  {number}. {one_line(choice)}\n" for number, choice in enumerate(choices, 1))
    print(f"{one_line(question)}\n{listed}Your choice: ", end="", file=sys.stderr, flush=True)
    try:
        typed = sys.stdin.readline().strip().lower()
    except KeyboardInterrupt:
        return None
    return next((each for number, each in enumerate(choices, 1) if typed in (str(number), each.lower())), None)
