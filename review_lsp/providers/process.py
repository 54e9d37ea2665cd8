"""A runtime's process, which speaks one JSON object a line."""

import asyncio
import contextlib
import json
import os
import signal
import subprocess
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path

from review_lsp.core.tools import Json
from review_lsp.system.children import ends_with_us, kill_tree
from review_lsp.system.programs import trusted_path
from review_lsp.system.tasks import uninterrupted

_LONGEST_LINE = 256 * 2**20
_STDERR_KEPT = 4096


def child_environment(cwd: Path) -> dict[str, str]:
    """Ours, less whatever leads to the repository under review."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("GIT_", "OLDPWD"))}
    return kept | {"PATH": trusted_path(), "PWD": str(cwd)}


class Process:
    def __init__(self, command: Sequence[str], cwd: Path, variables: Mapping[str, str]) -> None:
        self._command, self._cwd, self._variables = command, cwd, variables
        self._child: asyncio.subprocess.Process | None = None
        self._messages: asyncio.Queue[Json | None] = asyncio.Queue()
        self._readers: list[asyncio.Task[None]] = []
        self._stderr = b""
        self.halted = False
        self._watch = contextlib.ExitStack()

    @property
    def alive(self) -> bool:
        return self._child is not None and self._child.returncode is None

    @property
    def stderr(self) -> str:
        """The end of it."""
        return self._stderr.decode(errors="replace")

    async def start(self) -> None:
        await uninterrupted(self._spawn())  # or `close` would not know of the process

    async def _spawn(self) -> None:
        flags = 0
        if sys.platform == "win32":
            flags = subprocess.CREATE_NO_WINDOW
        self._child = child = await asyncio.create_subprocess_exec(
            *self._command,
            cwd=self._cwd,
            env=child_environment(self._cwd) | dict(self._variables),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            limit=_LONGEST_LINE,
            start_new_session=True,
            creationflags=flags,
        )
        self._watch.enter_context(ends_with_us(child.pid))
        assert child.stdout and child.stderr
        self._readers = [
            asyncio.create_task(self._read_messages(child.stdout)),
            asyncio.create_task(self._read_errors(child.stderr)),
        ]

    def write(self, line: str) -> None:
        """A dead runtime shows as the end of `messages`, so writing to one is no error."""
        if self._child and self._child.stdin and not self._child.stdin.is_closing():
            self._child.stdin.write(line.encode())

    async def messages(self) -> AsyncIterator[Json]:
        while (message := await self._messages.get()) is not None:
            yield message

    async def last_words(self) -> str:
        """Why the runtime ended, as far as it said."""
        await self._settle()
        lines = self.stderr.strip().splitlines()
        said = [line for line in lines if line.lower().startswith("error")] or lines[-1:]
        code = self._child.returncode if self._child else None
        status = [] if code is None else [f"signal {-code}" if code < 0 else f"exit status {code}"]
        return ": ".join([*status, *said[-1:]])

    def halt(self) -> None:
        """Stop the model calls now. `close` does the rest."""
        self.halted = True
        if self._child and self.alive:
            if sys.platform == "win32":
                kill_tree(self._child.pid)
            else:
                # Stopped, not killed, so that its descendants can still be found through it.
                with contextlib.suppress(OSError):
                    os.killpg(self._child.pid, signal.SIGSTOP)

    async def close(self) -> None:
        if not self._child:
            return
        with self._watch:
            if self.alive or not all(reader.done() for reader in self._readers):
                await asyncio.to_thread(kill_tree, self._child.pid)
            if self._child.stdin:
                self._child.stdin.close()
            await self._settle()
        for reader in self._readers:
            reader.cancel()

    async def _settle(self) -> None:
        if self._child:
            with contextlib.suppress(TimeoutError):  # a descendant may hold a pipe open
                async with asyncio.timeout(2):
                    await self._child.wait()
                    await asyncio.wait(self._readers)

    async def _read_messages(self, stream: asyncio.StreamReader) -> None:
        try:
            async for line in stream:
                with contextlib.suppress(ValueError, RecursionError):  # a wrapper script may print too
                    if isinstance(message := json.loads(line), dict):
                        self._messages.put_nowait(message)
        finally:
            self._messages.put_nowait(None)

    async def _read_errors(self, stream: asyncio.StreamReader) -> None:
        while data := await stream.read(_STDERR_KEPT):
            self._stderr = (self._stderr + data)[-_STDERR_KEPT:]
