"""Asking a host's API through its command-line tool, which holds the user's credentials. Only ever GET."""

import json
import os
import re
import shlex
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from review_lsp.core.errors import ReviewError, UsageError
from review_lsp.core.text import decode, one_line, shorten
from review_lsp.git.command import Processes
from review_lsp.system.children import ends_with_us
from review_lsp.system.programs import find_program, trusted_path

_SECONDS = 180
# No prompt, colour, debug output, update check or telemetry.
QUIET = {
    "NO_COLOR": "1",
    "CLICOLOR_FORCE": "0",
    "GH_FORCE_TTY": "",
    "GH_DEBUG": "0",
    "GH_PROMPT_DISABLED": "1",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "GH_TELEMETRY": "0",
    "GLAB_CHECK_UPDATE": "false",
    "GLAB_SEND_TELEMETRY": "false",
    "GLAB_DEBUG_HTTP": "false",
}
_TOKENS = ("GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN", "OAUTH_TOKEN", "CI_JOB_TOKEN", "JOB_TOKEN")
_STATUS = re.compile(r"\bHTTP (\d{3})\b")
_SPACE = re.compile(r"\s*")


class RefusedError(UsageError):
    """The host answered that this user cannot have it."""


@dataclass(frozen=True)
class Ran:
    status: int
    stdout: str
    stderr: str


def run(command: list[str], processes: Processes, variables: Mapping[str, str | None]) -> Ran:
    """Outside any repository, so that none can configure it. A variable that is None is unset."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    merged = {**inherited, **QUIET, "PATH": trusted_path(), **variables}
    process = subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd=os.path.abspath(os.sep),
        env={name: value for name, value in merged.items() if value is not None},
        start_new_session=True,  # with no terminal, it cannot ask
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    name = Path(command[0]).stem
    with process, processes.holding(process, tree=True), ends_with_us(process.pid):
        try:
            stdout, stderr = process.communicate(timeout=_SECONDS)
        except subprocess.TimeoutExpired:
            raise ReviewError(f"`{name}` got no answer in {_SECONDS} s. Check the network, and try again.") from None
    if process.returncode < 0:
        raise ReviewError(f"`{name}` was stopped.")
    return Ran(process.returncode, decode(stdout), decode(stderr))


@dataclass(frozen=True)
class Tool:
    name: str
    host_variable: str  # unlike `--hostname`, it takes a port
    hostname: str
    processes: Processes

    @property
    def program(self) -> str:
        if program := find_program(self.name):
            return program
        raise UsageError(f"`{self.name}` was not found on PATH. Install it, then run {self.login}.")

    @property
    def login(self) -> str:
        return f"`{self.name} auth login --hostname {self.hostname}`"

    @property
    def credential_helper(self) -> str:
        # With a token from a variable, glab's user name is $USER, and GitLab refuses an empty one.
        return f'!USER="${{USER:-oauth2}}" {shlex.quote(Path(self.program).as_posix())} auth git-credential'

    def setting(self, key: str) -> str:
        """What the tool has stored for this host. Empty if nothing, or if it is not installed."""
        if not (program := find_program(self.name)):
            return ""
        # A token in a variable would answer for every host.
        ran = run([program, "config", "get", key, f"--host={self.hostname}"], self.processes, dict.fromkeys(_TOKENS))
        return "" if ran.status else ran.stdout.strip()

    def get(self, path: str, what: str, every_page: bool = False) -> Any:
        """`what` names it in an error."""
        command = [self.program, "api", "--method=GET", *["--paginate"] * every_page, path]
        ran = run(command, self.processes, {self.host_variable: self.hostname})
        if ran.status:
            raise self._error(ran, what)
        try:
            return _joined_pages(ran.stdout) if every_page else json.loads(ran.stdout)
        except ValueError:
            raise ReviewError(
                f"{self.hostname} did not answer with JSON for {what}. Is a proxy or a sign-in page in the way?"
            ) from None

    def _error(self, ran: Ran, what: str) -> ReviewError:
        said = one_line(ran.stderr).removeprefix(f"{self.name}: ").removeprefix("ERROR ").rstrip(".")
        status = int(found[1]) if (found := _STATUS.search(said)) else None
        said = shorten(said, 300)
        if status == 401 or (status is None and re.search(r"auth login|unauthenticated|GH_TOKEN", said, re.I)):
            return RefusedError(f"`{self.name}` has no valid sign-in for {self.hostname}. Run {self.login}.")
        if status == 429 or (status == 403 and "rate limit" in said.lower()):
            return ReviewError(f"{self.hostname} is limiting your requests. Try again later.")
        if status in (404, 410):
            return RefusedError(
                f"{self.hostname} has no {what}, or hides it from your account. "
                f"Check the number or URL, and `{self.name} auth status`."
            )
        if status == 403:
            return RefusedError(f"{self.hostname} refused {what}: {said}. Check what your token may read.")
        remedy = "Try again later." if status else "Check the network, and try again."
        return ReviewError(f"`{self.name}` could not get {what} from {self.hostname}: {said}. {remedy}")


def _joined_pages(output: str) -> list[Any]:
    """glab and older versions of gh print one array after another."""
    decoder, items, output, at = json.JSONDecoder(), [], output.strip(), 0
    while True:
        page, end = decoder.raw_decode(output, at)
        if not isinstance(page, list):
            raise ValueError("not a page")
        items += page
        if end == len(output):
            return items
        at = space.end() if (space := _SPACE.match(output, end)) else end
