"""A scripted model on loopback. The real runtimes call it as they would call their vendor."""

import contextlib
import json
import re
import select
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.dialects import Block, Tokens, dialect_of
from tests.support.replies import Answer, Calls, Cut, Prose, Request, Stall, Status

__all__ = ["KEY", "Answer", "Calls", "Cut", "Prose", "Request", "ScriptedModel", "Stall", "Status", "Tokens"]

KEY = "dummy-key-for-the-scripted-model"
_PIECE = 48


class ScriptedModel:
    """Answers each request with `script(request)`. An exception in the script is raised on exit.

    A benchmark overrides `tokens`, `before_reply` and `before_piece`.
    """

    def __init__(self, script, tls=None):
        self.script = script
        self.requests = []
        self.strays = []  # anything that is not a model call
        self.abandoned = threading.Event()  # set when a reply ends early, as when a client leaves a stall
        self._errors = []
        self._closing = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, True, do_handshake_on_connect=False)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
        if self._errors:
            raise self._errors[0]

    def env(self, provider):
        """Also `api-responses`, and `codex-plain` for a model that calls tools without JavaScript."""
        anthropic = provider in ("claude", "api")
        model = {
            "claude": None,
            "codex": None,
            "codex-plain": "scripted",
            "api": "anthropic:claude-sonnet-5-5",
            "api-responses": "openai-responses:gpt-5.5",
            "api-chat": "openai-chat:scripted",
        }[provider]
        return {
            "REVIEW_LSP_PROVIDER": provider.partition("-")[0],
            "REVIEW_LSP_BASE_URL": self.url if anthropic else f"{self.url}/v1",
            "ANTHROPIC_API_KEY" if anthropic else "OPENAI_API_KEY": KEY,
            **({"REVIEW_LSP_MODEL": model} if model else {}),
        }

    def tokens(self, request, output):
        """What the call is billed. `output` is all that the model writes."""
        read = len(request.system) + len(request.prompt) + sum(map(len, request.results))
        return Tokens(input=max(read // 4, 1), output=max(len(output) // 4, 1))

    def before_reply(self, request, tokens):
        """Called before the reply's first byte."""

    def before_piece(self, request, piece):
        """Called as the model writes each piece, whether or not the API holds it back."""

    def _write(self, request, block, pause):
        at = _after_first_part(block.text) if pause else len(block.text)
        for part in (block.text[:at], block.text[at:]):
            for start in range(0, len(part), _PIECE):
                piece = part[start : start + _PIECE]
                self.before_piece(request, piece)
                if block.eager:
                    yield piece
            while pause and not pause.wait(0.02) and not self._closing.is_set():
                pass
        if not block.eager:
            yield block.text


def _after_first_part(text):
    """The offset just after the verdict, or just inside the second item of `findings`, or just after the only one."""
    if verdict := re.search(r'"verdict": "\w+", "', text):
        return verdict.end()
    first = text.index("[", text.index('"findings"')) + 1
    return json.JSONDecoder().raw_decode(text, first)[1] + len(', {"')


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """Clients are killed in mid-request on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def _stray(self):
        self.server.model.strays.append(f"{self.command} {self.path}")
        self.send_error(404)

    do_GET = do_HEAD = do_CONNECT = _stray

    def do_POST(self):
        model = self.server.model
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not (speaks := dialect_of(self.path)):
            return self._stray()
        dialect = speaks(json.loads(data))
        try:
            request = Request(
                *(dialect.model, dialect.system(), dialect.prompt(), dialect.results(), dialect.turn()),
                *(dialect.tools(), self.headers, dialect.body, self.path, time.monotonic()),
            )
            model.requests.append(request)
            return self._reply(model, dialect, request, model.script(request))
        except OSError:
            model.abandoned.set()
            raise
        except Exception as error:
            model._errors.append(error)
            return self._json(*dialect.error(Status(400, f"The script raised {error!r}")))

    def _reply(self, model, dialect, request, reply):
        if isinstance(reply, Status):
            return self._json(*dialect.error(reply), reply.headers)
        broken = isinstance(reply, Stall | Cut)
        blocks = [Block("Let me")] if broken else dialect.blocks(reply)
        tokens = model.tokens(request, "".join(block.text for block in blocks))
        model.before_reply(request, tokens)

        def write(block):
            yield from model._write(request, block, getattr(reply, "pause", None))
            if broken:
                self._break(model, reply)

        if not dialect.streams:
            for block in blocks:
                list(write(block))
            return self._json(200, dialect.whole(blocks, tokens))
        self._head(200, {"Content-Type": dialect.content_type, "Transfer-Encoding": "chunked"})
        for event in dialect.stream(blocks, tokens, write):
            self._chunk(dialect.frame(event))
        return self._chunk(b"")

    def _break(self, model, reply):
        while isinstance(reply, Stall) and not model._closing.is_set():
            if select.select([self.connection], [], [], 0.02)[0]:
                break
        with contextlib.suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)
        raise ConnectionAbortedError

    def _head(self, code, headers):
        self.send_response(code)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _json(self, code, body, headers=None):
        data = json.dumps(body).encode()
        self._head(code, {"Content-Type": "application/json", "Content-Length": len(data), **(headers or {})})
        self.wfile.write(data)

    def _chunk(self, data):
        self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
