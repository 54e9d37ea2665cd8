"""Running a reviewer: its time, its log as it came, and the peak memory of its process tree."""

import contextlib
import os
import signal
import subprocess
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import psutil

_SAMPLE_SECONDS = 0.1
_MOST_SECONDS = 600

Rows = list[tuple[float, str]]  # each with its seconds since the start


@dataclass
class Process:
    start: float
    seconds: float = 0
    stdout: Rows = field(default_factory=list)
    stderr: Rows = field(default_factory=list)
    resident: int = 0  # bytes; pages that processes share count for each of them
    proportional: int = 0  # bytes; shared pages count once. Linux only.


def run(command: list[str], folder: Path, env: dict[str, str], **user: object) -> Process:
    process, ended = Process(time.monotonic()), threading.Event()
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, env=env, start_new_session=True, **streams, **user) as child:
        watchers = [
            threading.Thread(target=_read, args=(child.stdout, process.stdout, process.start), daemon=True),
            threading.Thread(target=_read, args=(child.stderr, process.stderr, process.start), daemon=True),
            threading.Thread(target=_watch_memory, args=(child, process, ended), daemon=True),
        ]
        for watcher in watchers:
            watcher.start()
        try:
            child.wait()
            process.seconds = time.monotonic() - process.start
        finally:
            ended.set()
            _kill(child)
            for watcher in watchers:
                watcher.join()
    return process


def _kill(child: subprocess.Popen) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)


def _read(stream: IO[bytes], rows: Rows, start: float) -> None:
    rows.extend((time.monotonic() - start, row.decode(errors="replace").rstrip()) for row in stream)


def _watch_memory(child: subprocess.Popen, process: Process, ended: threading.Event) -> None:
    closely_read = 0
    while not ended.wait(_SAMPLE_SECONDS):
        if time.monotonic() - process.start > _MOST_SECONDS:
            _kill(child)
        tree = _tree(child.pid)
        resident = sum(tree.values())
        process.resident = max(process.resident, resident)
        # Proportional sizes are dear to read, so that is done only as the peak rises.
        if resident > closely_read * 1.02:
            closely_read = resident
            process.proportional = max(process.proportional, sum(map(_proportional, tree)))


def _tree(pid: int) -> dict[psutil.Process, int]:
    sizes = {}
    with contextlib.suppress(psutil.Error):
        root = psutil.Process(pid)
        for member in (root, *root.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                # Between fork and exec, a child shows its parent's memory as its own.
                if member is root or member.cmdline() != psutil.Process(member.ppid()).cmdline():
                    sizes[member] = member.memory_info().rss
    return sizes


def _proportional(member: psutil.Process) -> int:
    with contextlib.suppress(psutil.Error):
        return getattr(member.memory_full_info(), "pss", 0)
    return 0
