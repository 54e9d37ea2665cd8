import argparse
import json
import tempfile
from dataclasses import asdict
from pathlib import Path

from benchmarks import race
from benchmarks.cases import exit_with
from benchmarks.race import peer, report
from benchmarks.race.heat import Heat, run_heat
from benchmarks.race.ours import Ours
from benchmarks.race.record import Record, load_traces

PROVIDERS = ["claude", "api"]


def parse_arguments(cases: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.race", description=race.__doc__)
    add = parser.add_argument
    add("--repositories", type=Path, required=True, metavar="DIR", help="clones named OWNER+NAME; fetched if absent")
    add("--cases", nargs="+", choices=cases, default=cases, metavar="CASE", help=f"of {', '.join(cases)}")
    add("--provider", nargs="+", choices=PROVIDERS, default=PROVIDERS, help="review-lsp's (default: each in turn)")
    add("--only", choices=["ours", "peer"], help="run one side")
    add("--timeline", action="store_true", help="print each model call")
    add("--json", type=Path, metavar="FILE", help="also save every figure and timeline")
    add("--peer", type=Path, metavar="VENV", help="Reviewate's own; made if absent (default: under --repositories)")
    add("--peer-python", metavar="PYTHON", help="to make that venv (default: python3.13)")
    return parser.parse_args()


def main() -> int:
    traces = load_traces()
    given = parse_arguments(list(traces))
    reviewers: list[peer.Peer | Ours] = []
    if given.only != "ours":
        venv = given.peer or given.repositories / f"reviewate-{peer.VERSION}"
        peer.install(venv, given.peer_python)
        reviewers.append(peer.Peer(venv))
    if given.only != "peer":
        reviewers += map(Ours, dict.fromkeys(given.provider))

    heats: list[Heat] = []
    for case in dict.fromkeys(given.cases):
        with tempfile.TemporaryDirectory(prefix="race-") as scratch:
            record = Record.check_out(traces[case], given.repositories, Path(scratch) / "r")
            latest = [run_heat(case, record, reviewer) for reviewer in reviewers]
        heats += latest
        parts = [
            *map(report.timeline, latest if given.timeline else ()),
            report.comparison(case, report.totals(latest)),
        ]
        parts += [f"note, {heat.reviewer}: {note}" for heat in latest for note in dict.fromkeys(heat.notes)]
        print(*parts, sep="\n\n", end="\n\n", flush=True)

    total = report.totals(heats)
    if len(heats) > len(reviewers):
        print(report.comparison(f"total of {len(heats) // len(reviewers)}", total), end="\n\n")
    faults = [f"FAILED: {heat.case}, {heat.reviewer}: {fault}" for heat in heats for fault in heat.faults]
    print(report.LEGEND, *faults, sep="\n")
    if given.json:
        saved = {"total": total, "ratios": report.ratios(total), "heats": [asdict(heat) for heat in heats]}
        given.json.write_text(json.dumps(saved, indent=1) + "\n")
    return 1 if faults else 0


if __name__ == "__main__":
    exit_with(main)
