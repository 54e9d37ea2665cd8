"""Time and memory at ten and a hundred times the usual change, and inputs at the limits, under a cap on both."""

import os
import resource
import subprocess
import time

from benchmarks.speed import inputs
from benchmarks.speed.timing import Row
from tests.support.repository import COMMAND

_MOST_BYTES, _MOST_SECONDS = 2 * 2**30, 120
_AT_THE_LIMITS = {
    "one line of 4 MB": {"a.js": "sk-eyJ://a:" * 380_000},
    "4 MB of lines that tempt the secret patterns": {
        "a.js": ("sk-a eyJabcdefghi password = aws " * 120 + "\n") * 1_000
    },
    "a million short lines": {"a.txt": "a\nb\n" * 500_000},
    "10,000 files": {f"new/{number % 100}/{number}.txt": f"{number}\n" for number in range(10_000)},
    "10,001 files, refused": {f"new/{number % 100}/{number}.txt": f"{number}\n" for number in range(10_001)},
}


def rows(folder, models):
    repo = inputs.repository(folder / "growth", 1_000, lines=400)
    repo.env |= models["api"] | {"REVIEW_LSP_CONFIRM_COST": "10000"}
    usual = None
    for files in (10, 100, 1_000):
        repo.write({inputs.path_of(number): inputs.source(number + 5_000, 400) for number in range(files)})
        figures = _capped(repo, 0)
        usual = usual or figures
        yield from _both(f"{files * 400:,} lines rewritten", figures, usual)
    repo.git("reset", "--hard")
    for name, files in _AT_THE_LIMITS.items():
        repo.write(files)
        yield from _both(name, _capped(repo, 2 if "refused" in name else 0), usual)
        repo.git("clean", "-fd")


def _both(what, figures, usual):
    for unit, ours, floor in zip(("ms", "MB"), figures, usual, strict=True):
        yield Row(what, ours, "4,000 lines", floor, unit)


def _capped(repo, expected):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (_MOST_SECONDS, _MOST_SECONDS))

    began = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    child = subprocess.Popen([COMMAND, "review", "--fresh"], cwd=repo.root, env=repo.env, preexec_fn=cap, **quiet)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    assert child.returncode == expected, child.returncode
    return (time.perf_counter() - began) * 1000, usage.ru_maxrss / 1024
