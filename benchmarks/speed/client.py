"""A blocking LSP client that adds next to nothing to what it times."""

import itertools
import json
import subprocess
import sys
from pathlib import Path

import psutil

from tests.support.repository import COMMAND

OURS = [COMMAND, "serve"]
BARE = [sys.executable, str(Path(__file__).with_name("bare.py"))]


class Client:
    def __init__(self, command, repo, env=None):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._child = subprocess.Popen(command, cwd=repo.root, env=repo.env | (env or {}), **pipes)
        self._ids, self._version = itertools.count(), 1
        self.process, self.messages = psutil.Process(self._child.pid), []
        capabilities = {"workspace": {"workspaceEdit": {"documentChanges": True}}}
        self.request("initialize", capabilities=capabilities, rootUri=repo.uri(), initializationOptions={"protocol": 1})

    def __enter__(self):
        self.notify("initialized")
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._child.communicate()

    def notify(self, method, **params):
        self._send({"method": method, "params": params})

    def request(self, method, **params):
        number = next(self._ids)
        self._send({"id": number, "method": method, "params": params})
        return self._until(lambda message: message.get("id") == number and "method" not in message)["result"]

    def command(self, name, **arguments):
        return self.request("workspace/executeCommand", command=f"review-lsp.{name}", arguments=[arguments])

    def next(self, method):
        return self._until(lambda message: message.get("method") == method)["params"]

    def outcome(self):
        """The message that ends a review."""
        while not self.messages:
            self.next("window/showMessage")
        return self.messages.pop()

    def open(self, uri, text):
        self.notify("textDocument/didOpen", textDocument={"uri": uri, "languageId": "", "version": 1, "text": text})

    def type(self, uri, line, text):
        self._version += 1
        at = {"line": line, "character": 0}
        document, change = {"uri": uri, "version": self._version}, {"range": {"start": at, "end": at}, "text": text}
        self.notify("textDocument/didChange", textDocument=document, contentChanges=[change])

    def _send(self, message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self._child.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self._child.stdin.flush()

    def _until(self, wanted):
        while True:
            length = int(self._child.stdout.readline().split()[1])
            while self._child.stdout.readline().strip():
                pass
            message = json.loads(self._child.stdout.read(length))
            if message.get("method") == "window/showMessage":
                self.messages.append(message["params"]["message"])
            if wanted(message):
                return message
