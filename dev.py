"""Run from a fresh clone with only Python, pip and git. Sets up `.venv`, and again when the dependencies change.

python dev.py demo     review a small faulty change; any other review-lsp command works too
python dev.py test     run the tests; further arguments go to pytest
python dev.py lint     run Ruff, mypy and import-linter
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
BIN = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")


def set_up(target: str) -> None:
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()
    stamps = [BIN.parent / f"installed{name}" for name in (target, ".[dev]")]
    if any(stamp.exists() and stamp.read_text() == wanted for stamp in stamps):
        return
    print("Setting up .venv. This takes a minute or two, once.", file=sys.stderr)
    if not (BIN / ("pip.exe" if os.name == "nt" else "pip")).exists():
        venv.create(BIN.parent, with_pip=True)
    run(["python", "-m", "pip", "install", "--quiet", "--editable", target])
    stamps[0].write_text(wanted)


def run(command: list[str], folder: Path = ROOT) -> None:
    if status := subprocess.call([str(BIN / command[0]), *command[1:]], cwd=folder):
        sys.exit(status)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("review-lsp needs Python 3.11 or later.")
    name, *rest = sys.argv[1:] or sys.exit(__doc__)
    set_up(".[dev]" if name in ("test", "lint") else ".")
    if name == "test":
        run(["pytest", "--numprocesses=auto", "--maxprocesses=8", "--dist=loadgroup", *rest])
    elif name == "lint":
        for command in (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]):
            run(command)
    else:
        run(["review-lsp", name, *rest], Path.cwd())


if __name__ == "__main__":
    main()
