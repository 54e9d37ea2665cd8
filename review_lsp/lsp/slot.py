"""A repository's one slot for work that spends, and the drawing of that work's events."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import TypeVar

from lsprotocol import types

from review_lsp.core.events import Activity, Choose, Emit, Event, Found, Stage
from review_lsp.lsp.client import Progress
from review_lsp.lsp.garbage import collect_after_work
from review_lsp.lsp.root import Root
from review_lsp.lsp.session import Session
from review_lsp.lsp.worker import StoppedError, Worker

T = TypeVar("T")

_FRAME_SECONDS = 0.1


def cancel(root: Root) -> None:
    if root.stage is not None:
        root.stopping = True
        if root.worker:
            root.worker.cancel()


class Slot:
    def __init__(self, session: Session, root: Root) -> None:
        self.session, self.root = session, root
        self.progress = Progress(session.client, None)
        self.last_words: list[tuple[str, types.MessageType]] = []
        self._done = asyncio.Event()

    def tell(self, text: str, kind: types.MessageType = types.MessageType.Info) -> None:
        """Shown once the work has ended."""
        self.last_words.append((text, kind))

    async def perform(self, work: Callable[[Emit, Choose], Awaitable[T]]) -> T:
        if self.root.stopping:
            raise StoppedError
        loop, events = asyncio.get_running_loop(), asyncio.Queue[Event | None]()

        def emit(event: Event) -> None:
            with contextlib.suppress(RuntimeError):  # the server has ended, and the work is winding up
                loop.call_soon_threadsafe(events.put_nowait, event)

        async def choose(question: str, choices: Sequence[str]) -> str | None:
            asking = asyncio.run_coroutine_threadsafe(self.session.client.choose(question, choices), loop)
            return await asyncio.wrap_future(asking)

        worker: Worker[T] = Worker(lambda: work(emit, choose))
        self.root.worker = worker
        self.session.workers.add(worker)
        drawing = asyncio.create_task(self._draw(events))
        try:
            return await worker.result()
        except asyncio.CancelledError:
            worker.cancel()
            raise
        finally:
            events.put_nowait(None)
            self._done.set()
            await drawing
            self.session.workers.discard(worker)
            self.root.worker = None

    async def _draw(self, events: "asyncio.Queue[Event | None]") -> None:
        """What comes close together is drawn once."""
        ended = False
        while not ended:
            batch, stage, files = [await events.get()], None, set[str]()
            while not events.empty():
                batch.append(events.get_nowait())
            for event in batch:
                match event:
                    case Stage(text):
                        stage = text
                    case Activity():
                        self.session.client.log(self.root.uri, str(event))
                    case Found():
                        files |= await self.root.add(event)
                    case None:
                        ended = True
                await asyncio.sleep(0)  # a hover may be waiting
            if stage:
                self.root.stage = stage
                self.progress.report(stage)
            for file in files:
                self.session.publish(self.root, [file])
                await asyncio.sleep(0)
            self.session.publish(self.root, ())
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._done.wait(), _FRAME_SECONDS)


@contextlib.asynccontextmanager
async def take_slot(session: Session, root: Root, title: str) -> AsyncIterator[Slot]:
    """The caller has seen, with no `await` since, that the slot is free."""
    slot = Slot(session, root)
    root.stage, root.stopping = "Starting", False
    session.send_status(root)
    try:
        slot.progress = await session.client.begin_progress(title, lambda: cancel(root))
        await session.need_settings(quietly=True)  # the work itself fails on a wrong one
        yield slot
    finally:
        root.stage = None
        session.send_status(root)
        slot.progress.end()
        # Helix has one message line, which the end of progress wipes.
        for text, kind in slot.last_words:
            session.client.tell(text, kind)
        asyncio.get_running_loop().call_soon(collect_after_work)


def is_taken(session: Session, root: Root) -> bool:
    if root.stage is not None:
        session.client.warn("A review is already running here. Wait for it, or cancel it.")
    return root.stage is not None
