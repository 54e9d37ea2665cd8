"""Figures beside their floors."""

import statistics
import subprocess
import time
from dataclasses import dataclass

from benchmarks.tables import table


@dataclass(frozen=True)
class Row:
    what: str
    ours: float
    floor_name: str
    floor: float
    unit: str = "ms"
    note: str = ""


def timed(work):
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000


def median(work, runs=5):
    work()
    return statistics.median(timed(work) for _ in range(runs))


def p99(times):
    return statistics.quantiles(times, n=100, method="inclusive")[98]


def command_time(repo, *command, runs=5):
    return median(lambda: subprocess.run(command, cwd=repo.root, env=repo.env, capture_output=True, check=True), runs)


def shown(rows):
    def figure(value, unit):
        return f"{value:,.{0 if value >= 20 else 1 if value >= 1 else 2}f} {unit}"

    cells = [
        [r.what, r.floor_name, figure(r.ours, r.unit), figure(r.floor, r.unit), f"{r.ours / r.floor:.2f}×", r.note]
        for r in rows
    ]
    return table([["", "floor", "ours", "floor", "ratio", ""], *cells], labels=2)
