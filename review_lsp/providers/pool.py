"""The provider over a runtime that is a program: one process a task, started before it is needed."""

import asyncio
import contextlib
import shlex
from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from review_lsp.core.tools import CallTool, Json
from review_lsp.providers.faults import THINKING_PATIENCE, Faults
from review_lsp.providers.process import Process
from review_lsp.providers.protocol import Answered, Launched, ProviderError, ProviderEvent, Task
from review_lsp.system.scratch import make_scratch, remove_scratch

_START_SECONDS = 60


@dataclass
class Launch:
    """What all of a provider's processes are started with."""

    command: list[str]
    variables: dict[str, str]
    secrets: list[str]  # to keep out of messages
    scratch: Path
    cwd: Path  # empty, so that the runtime finds no project

    @classmethod
    def create(cls, program: str, variables: dict[str, str], secrets: list[str]) -> "Launch":
        scratch = make_scratch()
        cwd, temporary = scratch / "empty", scratch / "tmp"
        cwd.mkdir()
        temporary.mkdir()  # a killed runtime cannot clean up after itself
        folders = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary))
        return cls([program], variables | folders, secrets, scratch, cwd)


class Session(ABC):
    """One process and the one conversation that it holds."""

    def __init__(self, command: list[str], process: Process, faults: Faults, stall_seconds: float) -> None:
        self.command, self.process, self.faults = command, process, faults
        self.stall_seconds = stall_seconds
        self.call_tool: CallTool | None = None
        self.thinking = False
        self._inbox: asyncio.Queue[Any] = asyncio.Queue()
        self._tools_running = 0

    @abstractmethod
    async def connect(self) -> None:
        """Start the process and make it ready. Sends nothing to the model."""

    @abstractmethod
    def converse(self, task: Task) -> AsyncGenerator[ProviderEvent, None]: ...

    @abstractmethod
    async def disconnect(self) -> None:
        """Clean up after the process has ended."""

    def deliver(self, message: object) -> None:
        """An exception is raised to the receiver."""
        self._inbox.put_nowait(message)

    async def receive(self, extra_seconds: float = 0) -> Any:
        """The runtime's next message. The time that our own tools take is no stall."""
        seconds = self.stall_seconds * (THINKING_PATIENCE if self.thinking else 1)
        message = None
        while message is None:
            try:
                async with asyncio.timeout(None if self._tools_running else seconds + extra_seconds):
                    message = await self._inbox.get()
            except TimeoutError:
                raise self.faults.stalled(seconds) from None
        if isinstance(message, Exception):
            raise message
        return message

    async def use_tool(self, name: str, arguments: Json) -> str:
        assert self.call_tool
        self._tools_running += 1
        self.deliver(None)  # has `receive` reset its clock
        try:
            return await self.call_tool(name, arguments)
        except Exception as error:  # the caller's way to stop an agent; the runtime must not go on
            self.process.halt()
            self.deliver(error)
            return ""
        finally:
            self._tools_running -= 1
            self.deliver(None)


class Pool:
    def __init__(self, new_session: Callable[[str], Session], scratch: Path) -> None:
        self._new_session = new_session
        self._scratch = scratch
        self._idle: defaultdict[str, deque[Session]] = defaultdict(deque)
        self._starts: dict[Session, asyncio.Task[ProviderError | None]] = {}
        self._endings: set[asyncio.Task[None]] = set()
        self._closed = False

    def prepare(self, model: str, count: int) -> None:
        while not self._closed and len(self._idle[model]) < count:
            self._idle[model].append(self._start(model))

    async def run(self, task: Task, call_tool: CallTool) -> AsyncGenerator[ProviderEvent, None]:
        session = self._take(task.model)
        session.call_tool = call_tool
        try:
            yield Launched(session.faults.scrubbed(shlex.join(session.command)))
            if error := await self._starts[session]:
                raise error
            async with contextlib.aclosing(session.converse(task)) as events:
                async for event in events:
                    if isinstance(event, Answered):  # the consumer may never ask for another event
                        self._end(session)
                    yield event
        finally:
            self._end(session)

    async def close(self) -> None:
        self._closed = True
        self._idle.clear()
        for session in list(self._starts):
            session.deliver(session.faults.unusable("the provider was closed"))
            self._end(session)
        try:
            if self._endings:
                await asyncio.wait(self._endings)
        finally:
            remove_scratch(self._scratch)

    def _take(self, model: str) -> Session:
        if self._closed:
            raise RuntimeError("The provider is closed.")
        while self._idle[model]:
            session = self._idle[model].popleft()
            if session.process.alive or not self._starts[session].done():
                return session
            self._end(session)
        return self._start(model)

    def _start(self, model: str) -> Session:
        session = self._new_session(model)
        self._starts[session] = asyncio.create_task(_connect(session))
        return session

    def _end(self, session: Session) -> None:
        if start := self._starts.pop(session, None):
            session.process.halt()
            start.cancel()
            ending = asyncio.create_task(_tear_down(session, start))
            self._endings.add(ending)
            ending.add_done_callback(self._endings.discard)


async def _connect(session: Session) -> ProviderError | None:
    """Returns its failure, because nobody may ever wait for an idle session."""
    try:
        async with asyncio.timeout(_START_SECONDS):
            await session.connect()
    except ProviderError as error:
        return error
    except TimeoutError:
        return session.faults.unusable(f"it did not start in {_START_SECONDS} s")
    except Exception as error:  # the Claude SDK raises bare exceptions
        return session.faults.unusable(str(error))
    return None


async def _tear_down(session: Session, start: asyncio.Task[Any]) -> None:
    await asyncio.wait([start])
    await session.process.close()
    await session.disconnect()
