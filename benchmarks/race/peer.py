"""Reviewate in the race: as published, with its defaults, and with a local stand-in for `gh`."""

import json
import os
import pwd
import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from benchmarks.cases import BenchmarkError, git
from benchmarks.race import process
from benchmarks.race.record import Candidate, Record
from benchmarks.race.replay import FINDER, VALIDATOR, Part, Replay
from tests.support.model import KEY, Answer, Prose, Request

VERSION = "1.0.1"
_RESULT = "[REVIEWATE:RESULT]"
# A pull request with no description, linked issue or discussion, which is what review-lsp gets too.
_GH = """#!/bin/sh
case "$*" in
  "pr diff"*) cat "${0%/*}/change.diff" ;;
  *zipball*) cat "${0%/*}/source.zip" ;;
  *title,body,labels*) echo '{"title": "A change", "body": "", "labels": []}' ;;
  "pr view"*) echo head ;;
  *comments*) echo '[]' ;;
  *) exit 1 ;;
esac
"""


def _user() -> dict[str, object]:
    """Reviewate refuses to run as root."""
    if os.geteuid():
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def install(venv: Path, python: str | None) -> None:
    if (venv / "bin" / "reviewate").exists():
        return
    if not (python := shutil.which(python or "python3.13")):
        raise BenchmarkError("Reviewate needs Python 3.13. Name one with --peer-python.")
    print(f"Installing Reviewate {VERSION} into {venv}", file=sys.stderr)
    # Both sides get the same Claude runtime.
    packages = [f"reviewate=={VERSION}", f"claude-agent-sdk=={version('claude-agent-sdk')}"]
    for command in ([python, "-m", "venv", venv], [venv / "bin" / "pip", "install", "--quiet", *packages]):
        if subprocess.run(command, stdout=sys.stderr).returncode:
            raise BenchmarkError("Reviewate could not be installed. Name a working Python 3.13 with --peer-python.")


class Peer:
    name = "Reviewate"
    # Its fact-check has ended. The user sees the findings one stage later.
    validated = re.compile(r"Filter kept [1-9]")

    def __init__(self, venv: Path) -> None:
        self._bin = venv.absolute() / "bin"
        try:
            command = [self._bin / "reviewate", "--version"]
            said = subprocess.run(command, capture_output=True, text=True, cwd="/", env={}, **_user()).stdout
        except OSError:
            said = ""
        if said.split()[-1:] != [VERSION]:
            who = " for the user nobody, who must be able to read it and its Python" if _user() else ""
            raise BenchmarkError(f"{venv} has no working Reviewate {VERSION}{who}. Give another --peer.")

    def run(self, record: Record, model: Replay, env: dict[str, str], scratch: Path) -> process.Process:
        tree = git(record.checkout, "write-tree").decode().strip()
        git(record.checkout, "archive", "--format=zip", "-0", "--prefix=r/", f"--output={scratch}/source.zip", tree)
        (scratch / "change.diff").write_bytes(git(record.checkout, "diff", "--cached"))
        (scratch / "gh").write_text(_GH)
        (scratch / "gh").chmod(0o755)
        if user := _user():
            for path in (scratch, *scratch.rglob("*")):
                os.chown(path, user["user"], user["group"])
        env = env | {
            "PATH": os.pathsep.join([str(scratch), str(self._bin), os.defpath]),
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": KEY,
            "GITLAB_HOST": "127.0.0.1",  # or it would ask `glab`
        }
        try:
            return process.run([str(self._bin / "reviewate"), "o/r", "-p", "1", "--dry-run"], scratch, env, **user)
        finally:
            # It counts each agent's tool calls in a file that it leaves behind.
            for session in {request.headers["X-Claude-Code-Session-Id"] for request in model.requests}:
                Path(f"/tmp/reviewate_budget_{session}").unlink(missing_ok=True)

    def published(self, stdout: str) -> list[str] | None:
        if _RESULT not in stdout:
            return None
        comments = json.loads(stdout.partition(_RESULT)[2])["comments"]
        return [re.match(r"\*\*\[\w+\] (.*)\*\*", comment["body"])[1] for comment in comments]

    def part(self, request: Request, record: Record) -> Part:
        stage = re.search(r"^# /([\w-]+)$", request.system, re.MULTILINE)[1]
        given = [each for each in record.candidates if json.dumps(each.title)[1:-1] in request.prompt]
        match stage:
            case "issue-explorer":
                return Part("issues", Answer({"context": "No linked issues found."}))
            case "analyze":
                return Part(FINDER, Prose(json.dumps(_comments(record.candidates, record))), follows=("issues",))
            case "synthesize":
                return Part("merger", Answer(_comments(given, record)), follows=(FINDER,))
            case "fact-check":
                kept = [index for index, each in enumerate(given) if each.real]
                return Part(VALIDATOR, Answer({"keep_indices": kept}), "all", given, follows=("merger",))
            case "style":
                bodies = [f"**[Bug] {each.title}**\n\n- **Problem:** {each.description}" for each in given]
                return Part("styler", Answer({"bodies": bodies}), follows=(VALIDATOR,))
        raise BenchmarkError(f"Reviewate ran a stage that the race does not know: {stage}.")

    def tool_calls(self, lookup: dict, request: Request) -> list[tuple[str, dict]]:
        if lookup["tool"] == "read":
            count = lookup["last"] - lookup["first"] + 1
            return [("Read", {"file_path": lookup["path"], "offset": lookup["first"], "limit": count})]
        places = [{"path": path} for path in lookup["paths"]] or [{}]
        return [("Grep", {"pattern": lookup["pattern"], **place, "output_mode": "content"}) for place in places]


def _comments(candidates: list[Candidate], record: Record) -> dict:
    """The words that review-lsp's finders write, in the peer's layout."""

    def comment(each: Candidate) -> dict:
        level = "HIGH" if each.severity == "important" else "MEDIUM"
        body = f"**[{level}] {each.title}**\n\n- **Code**: `{each.quote}`\n- **Bug**: {each.description}"
        side = "RIGHT" if (record.checkout / each.file).exists() else "LEFT"
        return {"path": each.file, "body": body, "line": each.line, "side": side}

    return {"comments": [comment(each) for each in candidates]}
