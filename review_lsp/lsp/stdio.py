"""The server's life on stdio."""

import asyncio
import contextlib
import os
import signal
import sys
import threading
from typing import BinaryIO, NoReturn

from pygls.io_ import StdoutWriter, run_async

from review_lsp.lsp.garbage import collect_in_short_steps
from review_lsp.lsp.server import Server, create_server

# A review's thread gives way to a hover this often.
_SWITCH_SECONDS = 0.0001


def serve() -> NoReturn:
    source, sink = _private_stdio()
    server = create_server()
    sys.setswitchinterval(_SWITCH_SECONDS)
    collect_in_short_steps()

    def end(*_: object) -> NoReturn:
        if hasattr(server, "session"):
            server.session.stop()
        # The thread that reads stdin cannot be woken, so an orderly exit would wait for it.
        os._exit(0 if server.protocol._shutdown else 1)

    for name in ("SIGTERM", "SIGINT", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), end)
    try:
        asyncio.run(_converse(server, source, sink))
    finally:
        end()


async def _converse(server: Server, source: int, sink: BinaryIO) -> None:
    """pygls's own reader goes to a thread and back four times for each message, and each waits for a busy review."""
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()

    def feed() -> None:
        with contextlib.suppress(OSError, RuntimeError):  # the editor or the loop has gone
            try:
                while data := os.read(source, 2**16):
                    loop.call_soon_threadsafe(reader.feed_data, data)
            finally:
                loop.call_soon_threadsafe(reader.feed_eof)

    threading.Thread(target=feed, daemon=True).start()
    server.protocol.set_writer(StdoutWriter(sink))
    await run_async(threading.Event(), reader, server.protocol, error_handler=server.report_server_error)


def _private_stdio() -> tuple[int, BinaryIO]:
    """Take the protocol's pipes for ourselves, so that no child and no stray print can touch them."""
    source, sink = os.dup(0), os.fdopen(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    os.dup2(2, 1)
    return source, sink
