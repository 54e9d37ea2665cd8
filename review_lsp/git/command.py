"""Running git so that it starts no other program, and user settings do not change its answers."""

import contextlib
import os
import subprocess
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from review_lsp.core.errors import ReviewError, UsageError
from review_lsp.core.text import decode, one_line
from review_lsp.system.children import ends_with_us, kill_tree
from review_lsp.system.programs import find_program, trusted_path

_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.safecrlf=false",
    "core.looseCompression=1",
    "color.ui=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
    "log.showSignature=false",
    "i18n.logOutputEncoding=UTF-8",
)
_VARIABLES = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_GLOB_PATHSPECS": "0",
    "GIT_NOGLOB_PATHSPECS": "0",
    "GIT_ICASE_PATHSPECS": "0",
    "GIT_DIFF_OPTS": "",
}
# A partial clone downloads what it lacks. Older git knows only the second way to stop that.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}


class GitError(ReviewError):
    def __init__(self, command: str, stderr: bytes) -> None:
        lines = decode(stderr).strip().splitlines() or ["it was stopped"]
        reason = next((line for line in lines if line.startswith(("fatal:", "error:"))), lines[-1])
        self.reason = one_line(reason.removeprefix("fatal: ").removeprefix("error: "))
        super().__init__(f"git {command} failed: {self.reason}")


_import_lock = threading.Lock()


@cache
def _load() -> tuple[str, Any]:
    program = find_program("git")
    if program is None:
        raise UsageError("git was not found on PATH. Install git 2.31 or later.")
    # GitPython runs git as it is imported, and would take a `git` that the repository supplies.
    with _import_lock:
        os.environ.update(GIT_PYTHON_GIT_EXECUTABLE=program, GIT_PYTHON_REFRESH="quiet")
        from git.cmd import Git as Wrapper
    return program, Wrapper


class Processes:
    """The git processes of one piece of work, so that another thread can stop them."""

    def __init__(self) -> None:
        self._running: dict[subprocess.Popen[bytes], bool] = {}
        self._stopped = False

    @contextlib.contextmanager
    def holding(self, process: "subprocess.Popen[bytes]", tree: bool = False) -> Iterator[None]:
        """With `tree`, the process has children of its own, such as ssh, that must end with it."""
        self._running[process] = tree
        try:
            if self._stopped:
                raise ReviewError("The review was stopped.")
            yield
        finally:
            del self._running[process]
            _kill(process, tree)
            process.wait()

    def stop(self) -> None:
        self._stopped = True
        for process, tree in list(self._running.items()):
            _kill(process, tree)


def _kill(process: "subprocess.Popen[bytes]", tree: bool) -> None:
    if tree and process.poll() is None:
        kill_tree(process.pid)
    process.kill()


@dataclass(frozen=True)
class Git:
    cwd: Path
    variables: Mapping[str, str] = field(default_factory=dict)
    options: tuple[str, ...] = ()
    processes: Processes = field(default_factory=Processes)
    online: bool = False

    def using(self, **variables: str | Path) -> "Git":
        return replace(self, variables={**self.variables, **{k: str(v) for k, v in variables.items()}})

    @contextlib.contextmanager
    def start(self, *arguments: str) -> Iterator["subprocess.Popen[bytes]"]:
        program, wrapper = _load()
        settings = [part for setting in _SETTINGS for part in ("-c", setting)]
        handle = wrapper(str(self.cwd)).execute(
            [program, "--no-pager", *settings, *self.options, *arguments],
            istream=subprocess.PIPE,
            as_process=True,
            env={"PATH": trusted_path(), **_VARIABLES, **({} if self.online else _OFFLINE), **self.variables},
        )
        with contextlib.ExitStack() as stack:
            stack.callback(handle._terminate)  # closes the pipes now, and not when it is collected
            stack.enter_context(self.processes.holding(handle.proc, tree=self.online))
            if self.online:  # only a download outlasts its pipes
                stack.enter_context(ends_with_us(handle.proc.pid))
            yield handle.proc

    def run(self, *arguments: str, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> bytes:
        with self.start(*arguments) as process:
            stdout, stderr = process.communicate(stdin)
        if process.returncode not in ok:
            raise GitError(arguments[0], stderr)
        return stdout

    def text(self, *arguments: str, ok: tuple[int, ...] = (0,)) -> str:
        return os.fsdecode(self.run(*arguments, ok=ok)).removesuffix("\n")

    def sample(self, *arguments: str, most_bytes: int, seconds: float) -> tuple[bytes, bool]:
        """As much output as the limits allow, and whether that is all of it."""
        with self.start(*arguments) as process:
            assert process.stdout and process.stderr
            late = threading.Event()

            def give_up() -> None:
                late.set()
                process.kill()

            timer = threading.Timer(seconds, give_up)
            timer.start()
            try:
                output = process.stdout.read(most_bytes)
                if late.is_set() or len(output) == most_bytes:
                    return output, False
                stderr = process.stderr.read()
            finally:
                timer.cancel()
            if process.wait() not in (0, 1):
                raise GitError(arguments[0], stderr)
            return output, True


def join_paths(paths: Iterator[str] | list[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def split_fields(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]
