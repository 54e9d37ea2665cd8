"""Waits for unclaimed conversations, claims them and prints their numbers. Prints "finished" when the run has ended."""

import argparse
import contextlib
import sys
import time
from pathlib import Path

FOLDER = Path(sys.argv[0]).absolute().parent


def waiting(claimed: bool) -> list[Path]:
    folders = sorted(path.parent for path in FOLDER.glob("*/.waiting"))
    return [folder for folder in folders if (folder / ".claimed").exists() == claimed]


def claim(most: int) -> list[str]:
    taken = []
    for folder in waiting(claimed=False)[:most]:
        with contextlib.suppress(FileExistsError):
            (folder / ".claimed").touch(exist_ok=False)
            taken.append(folder.name)
    return taken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("most", nargs="?", type=int, default=8, help="how many to claim at most (default: 8)")
    parser.add_argument("--seconds", type=float, default=540, help="how long to wait (default: 540)")
    given = parser.parse_args()
    deadline = time.monotonic() + given.seconds
    while not (taken := claim(max(given.most, 0))):
        if (FOLDER / ".finished").exists():
            return print("finished")
        if time.monotonic() > deadline:
            return print("none; claimed and unanswered:", *[each.name for each in waiting(claimed=True)] or ["none"])
        time.sleep(0.2)
    return print(*taken)


if __name__ == "__main__":
    main()
