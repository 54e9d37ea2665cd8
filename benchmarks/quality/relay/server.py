"""The loopback endpoint, which speaks Anthropic's API to the `api` provider."""

import contextlib
import hashlib
import json
import select
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks.quality.relay.desk import Desk
from benchmarks.race.cache import Cache, boundaries
from benchmarks.race.calls import CHARS_PER_TOKEN
from review_lsp.config import Layer
from tests.support.dialects import Anthropic, Tokens
from tests.support.model import Answer, Calls

_DAY = 24 * 3600


class Relay(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, folder: Path) -> None:
        self.desk, self.cache = Desk(folder), Cache()
        super().__init__(("127.0.0.1", 0), _Handler)

    def __enter__(self) -> "Relay":
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()
        self.desk.finish()

    @contextlib.contextmanager
    def settings(self, name: str) -> Iterator[Layer]:
        """For one review or judge. If that is interrupted, its answerers wait for the restart."""
        group = hashlib.sha256(name.encode()).hexdigest()[:16]
        url = f"http://127.0.0.1:{self.server_port}/{group}"
        yield Layer("--relay", {"base_url": url, "stall_seconds": _DAY, "deadline_seconds": _DAY})
        self.desk.close(group)


class _Handler(BaseHTTPRequestHandler):
    server: Relay

    def log_message(self, *_: object) -> None:
        pass

    def do_POST(self) -> None:
        request = Anthropic(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        tokens, blocks = self._estimate(request), []
        events = request.stream(blocks, tokens, lambda block: [block.text])
        with contextlib.suppress(ConnectionError):
            self.send_response(200)
            self.send_header("Content-Type", request.content_type)
            self.end_headers()
            # The reply begins at once, as agents that share a prefix wait for that.
            self.wfile.write(request.frame(next(events)))
            said = self.server.desk.answer(self.path.split("/")[1], request, self._still_there)
            calls = [(call["tool"], call["input"]) for call in said.get("calls", ())]
            blocks += request.blocks(Calls(calls) if calls else Answer(said["answer"]))
            tokens.output = sum(len(block.text) for block in blocks) // CHARS_PER_TOKEN
            self.wfile.write(b"".join(map(request.frame, events)))

    def _estimate(self, request: Anthropic) -> Tokens:
        blocks, now = boundaries(request.body), time.monotonic()
        split = self.server.cache.read(blocks, now)
        self.server.cache.write(blocks, now)
        return Tokens(*(size // CHARS_PER_TOKEN for size in (blocks[-1].size, 0, split.read, split.written)))

    def _still_there(self) -> None:
        if select.select([self.connection], [], [], 0)[0]:
            raise ConnectionAbortedError
