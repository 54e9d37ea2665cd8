import argparse
import tempfile
from pathlib import Path

from benchmarks import speed
from benchmarks.cases import exit_with
from benchmarks.speed import command, growth, scopes, server, soak
from benchmarks.speed.inputs import instant_model
from benchmarks.speed.timing import shown

PARTS = {"server": server, "command": command, "scopes": scopes, "growth": growth, "soak": soak}


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=speed.__doc__)
    parser.add_argument("--only", nargs="+", choices=list(PARTS), default=list(PARTS))
    wanted = parser.parse_args().only
    with instant_model() as models:
        for name in wanted:
            with tempfile.TemporaryDirectory(prefix="speed-") as folder:
                rows = list(PARTS[name].rows(Path(folder).resolve(), models))
            print(PARTS[name].__doc__, shown(rows), sep="\n\n", end="\n\n", flush=True)
    return 0


if __name__ == "__main__":
    exit_with(main)
