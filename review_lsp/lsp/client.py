"""What the editor can do, as booleans, and our ways to speak to it."""

import asyncio
import contextlib
import uuid
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeVar, cast

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from review_lsp.report.escape import notification

T = TypeVar("T")

PROTOCOL = 1
_PROGRESS_PATIENCE = 2


class Client:
    def __init__(self, server: LanguageServer, params: types.InitializeParams) -> None:
        def can(name: str) -> Any:
            return reduce(lambda part, key: getattr(part, key, None), name.split("."), cast(Any, params.capabilities))

        self.server = server
        options = params.initialization_options
        self.options: dict[str, Any] = options if isinstance(options, dict) else {}
        self.encoding = str(getattr(server.workspace.position_encoding, "value", server.workspace.position_encoding))
        self.has_plugin = self.options.get("protocol") == PROTOCOL
        self.versions_edits = bool(can("workspace.workspace_edit.document_changes"))
        self.shows_documents = bool(can("window.show_document.support"))
        self._shows_progress = bool(can("window.work_done_progress"))
        self.on_progress_cancel: dict[types.ProgressToken, Callable[[], None]] = {}

    def tell(self, text: str, kind: types.MessageType = types.MessageType.Info) -> None:
        self.server.window_show_message(types.ShowMessageParams(kind, notification(text)))

    def warn(self, text: str) -> None:
        self.tell(text, types.MessageType.Warning)

    def fail(self, text: str) -> None:
        self.tell(text, types.MessageType.Error)

    def notify(self, name: str, **params: object) -> None:
        """Our own notifications, which only our plugins understand."""
        if self.has_plugin:
            self._send(f"review-lsp/{name}", params)

    def publish(self, uri: str, diagnostics: list[dict[str, Any]], version: int | None) -> None:
        params = {"uri": uri, "diagnostics": diagnostics} | ({} if version is None else {"version": version})
        self._send(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, params)

    def _send(self, method: str, params: object) -> None:
        """Plain JSON, which pygls's `notify` would walk and copy first."""
        self.server.protocol._send_data({"jsonrpc": "2.0", "method": method, "params": params})

    def typed(self, value: object, kind: type[T]) -> T:
        return self.server.protocol._converter.structure(value, kind)

    def log(self, root: str, line: str) -> None:
        if self.has_plugin:
            self.notify("log", root=root, line=line)
        else:
            self._send(types.WINDOW_LOG_MESSAGE, {"type": types.MessageType.Log, "message": line})

    async def choose(self, question: str, choices: Sequence[str], instead: str = "use the command line") -> str | None:
        """`instead` is the remedy in an editor that cannot put questions."""
        labelled = {notification(choice): choice for choice in choices}
        actions = [types.MessageActionItem(label) for label in labelled]
        params = types.ShowMessageRequestParams(types.MessageType.Info, notification(question), actions)
        try:
            picked = await self.server.window_show_message_request_async(params)
        except JsonRpcException:
            self.warn(f"{question} {'; '.join(choices[:5])}. This editor cannot ask: {instead}.")
            return None
        return labelled.get(picked.title) if picked else None

    async def input(self, prompt: str) -> str | None:
        if not self.has_plugin:
            return None
        with contextlib.suppress(JsonRpcException):
            typed = await self.server.protocol.send_request_async("review-lsp/input", {"prompt": notification(prompt)})
            return typed if isinstance(typed, str) else None
        return None

    async def begin_progress(self, title: str, cancel: Callable[[], None]) -> "Progress":
        if not self._shows_progress:
            return Progress(self, None)
        token = str(uuid.uuid4())
        try:
            await asyncio.wait_for(self.server.work_done_progress.create_async(token), _PROGRESS_PATIENCE)
        except (JsonRpcException, TimeoutError):
            return Progress(self, None)
        self.on_progress_cancel[token] = cancel
        self.server.work_done_progress.begin(token, types.WorkDoneProgressBegin(title, cancellable=True))
        return Progress(self, token)


class Progress:
    def __init__(self, client: Client, token: str | None) -> None:
        self._client, self._token = client, token

    def report(self, text: str) -> None:
        if self._token:
            report = types.WorkDoneProgressReport(cancellable=True, message=notification(text))
            self._client.server.work_done_progress.report(self._token, report)

    def end(self) -> None:
        if self._token:
            del self._client.on_progress_cancel[self._token]
            self._client.server.work_done_progress.end(self._token, types.WorkDoneProgressEnd())
            self._token = None
