"""Generated repositories, and a model that answers at once."""

import contextlib
import multiprocessing
import os
import random
import re
import subprocess
import time
from pathlib import Path

from tests.support.environment import clean_environment
from tests.support.model import ScriptedModel
from tests.support.repository import Repo
from tests.support.reviewer import Reviewer, finding, verdict

SLOWLY = "Take a second for each call."  # as a review's focus
_WORDS = ["order", "price", "cart", "user", "stock", "invoice", "tax", "route", "queue", "report"]


def source(number, lines):
    """Python, in functions of eight lines, some of them common ones as in real code."""
    chance, rows = random.Random(number), []
    for index in range(lines // 8):
        first, second = chance.sample(_WORDS, 2)
        rows += [
            f"def {first}_{number}_{index}({first}, {second}):",
            f"    if not {first}:",
            "        return None",
            f"    total = len({second}) * {chance.randrange(10_000)}",
            f"    {first}.append(total + {index})",
            "    return total",
            *("", ""),
        ]
    return "".join(f"{row}\n" for row in rows)


def path_of(number):
    return f"src/{_WORDS[number % 10]}/part{number // 200}/module{number}.py"


def repository(folder: Path, files: int, lines: int = 48) -> Repo:
    repo = Repo(folder / "repo", clean_environment(folder / "home"))
    contents = ((path_of(number), source(number, lines).encode()) for number in range(files))
    stream = b"commit refs/heads/main\ncommitter Test <test@example.com> 946684800 +0000\ndata 5\nStart\n" + b"".join(
        b"M 100644 inline %s\ndata %d\n%s\n" % (path.encode(), len(data), data) for path, data in contents
    )
    subprocess.run(["git", "fast-import", "--quiet"], input=stream, cwd=repo.root, env=repo.env, check=True)
    repo.git("reset", "--hard")
    settle(repo)
    return repo


def settle(repo):
    """Git reads every file that is as new as its index, which no real repository stays for long."""
    time.sleep(1.1)
    repo.git("update-index", "--refresh", "--force-write-index", "-q", check=False)


def plant(repo, files, faults=1):
    """Change `faults` lines, spread evenly, in each of the first `files` files."""
    for number in range(files):
        rows = repo.read(path_of(number)).split("\n")
        functions = len(rows) // 8
        for fault in range(faults):
            rows[functions * fault // faults * 8 + 3] += f" - len('fault_{number}_{fault}')"
        repo.write({path_of(number): "\n".join(rows)})


def _planted(request):
    found = re.findall(r"^(\d+)\+ (.*'(fault_(\d+)_\d+)'\))$", request.prompt, re.M)
    return [
        finding(path_of(int(number)), int(line), code, f"Subtracts {fault}", fix=code.partition(" - ")[0])
        for line, code, fault, number in found
    ]


def _judged(request):
    file, line, code = re.search(r'=== "(.*)", with >.*\n(?:.*\n)*?(\d+)> (.*)', request.prompt).groups()
    return verdict(evidence=[{"file": file, "line": int(line), "quote": code}])


class _Model(ScriptedModel):
    def before_reply(self, request, tokens):
        time.sleep(SLOWLY in request.prompt)


def _serve(pipe):
    os.nice(19)  # a real model takes none of the user's processor
    with _Model(Reviewer(bugs=_planted, validator=_judged)) as model:
        pipe.send({provider: model.env(provider) for provider in ("claude", "codex", "api")})
        while not pipe.poll(0.5):
            model.requests.clear()


@contextlib.contextmanager
def instant_model():
    """Reports each planted line. It has a process of its own, so that it does not slow the clock's reader."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.Process(target=_serve, args=(theirs,), daemon=True)
    process.start()
    try:
        yield ours.recv()
    finally:
        ours.send(None)
        process.join()
