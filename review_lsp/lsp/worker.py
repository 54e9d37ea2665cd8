"""Work that runs on a loop of its own, so that nothing it does can hold up the editor."""

import asyncio
import contextlib
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

T = TypeVar("T")


class StoppedError(Exception):
    """The work was cancelled before it had anything to return."""


class Worker(Generic[T]):
    def __init__(self, work: Callable[[], Awaitable[T]]) -> None:
        self._result: Future[T] = Future()
        self._result.set_running_or_notify_cancel()
        self._cancelled = False
        self._task: asyncio.Task[None] | None = None
        self._thread = threading.Thread(target=lambda: asyncio.run(self._main(work)), daemon=True)
        self._thread.start()

    async def result(self) -> T:
        return await asyncio.wrap_future(self._result)

    def cancel(self) -> None:
        """Only once, since a second cancel would cut the clean-up short."""
        if not self._cancelled:
            self._cancelled = True
            if self._task:
                with contextlib.suppress(RuntimeError):  # its loop has closed
                    self._task.get_loop().call_soon_threadsafe(self._task.cancel)

    def join(self, seconds: float) -> None:
        self._thread.join(seconds)

    async def _main(self, work: Callable[[], Awaitable[T]]) -> None:
        self._task = asyncio.current_task()
        try:
            if self._cancelled:
                raise asyncio.CancelledError
            self._result.set_result(await work())
        except asyncio.CancelledError:
            self._result.set_exception(StoppedError())
        except Exception as error:
            self._result.set_exception(error)
