"""The server factory."""

import asyncio
from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol, lsp_method

from review_lsp import __version__
from review_lsp.lsp.arguments import Arguments
from review_lsp.lsp.client import PROTOCOL, Client
from review_lsp.lsp.commands import COMMANDS
from review_lsp.lsp.documents import path_of
from review_lsp.lsp.presentation import RUN_KIND, Presenter, run_actions
from review_lsp.lsp.session import Session


class Server(LanguageServer):
    session: Session


class _Protocol(LanguageServerProtocol):
    """In place of pygls's own handlers, which copy each document again and keep a future for each call."""

    _server: Server

    @lsp_method(types.TEXT_DOCUMENT_DID_OPEN)
    def lsp_text_document__did_open(self, params: types.DidOpenTextDocumentParams) -> None:
        self._server.session.opened(params)

    @lsp_method(types.TEXT_DOCUMENT_DID_CHANGE)
    def lsp_text_document__did_change(self, params: types.DidChangeTextDocumentParams) -> None:
        self._server.session.changed(params)

    @lsp_method(types.TEXT_DOCUMENT_DID_CLOSE)
    def lsp_text_document__did_close(self, params: types.DidCloseTextDocumentParams) -> None:
        self._server.session.closed(params)

    @lsp_method(types.WORKSPACE_EXECUTE_COMMAND)
    async def lsp_workspace__execute_command(self, params: types.ExecuteCommandParams) -> Any:  # type: ignore[override]
        session = self._server.session
        if params.command not in COMMANDS:
            session.client.fail(f"review-lsp {__version__} has no command {params.command}. Upgrade it.")
            return None
        try:
            return await COMMANDS[params.command](session, Arguments(params.arguments))
        except Exception as error:
            session.report(error)
            return None


def create_server() -> Server:
    server = Server("review-lsp", __version__, protocol_cls=_Protocol)
    for name in COMMANDS:
        server.command(name)(lambda: None)  # advertised here, and dispatched above
    _follow_the_session(server)
    _answer_requests(server)
    return server


def _follow_the_session(server: Server) -> None:
    @server.feature(types.INITIALIZE)
    def initialize(params: types.InitializeParams) -> None:
        server.session = Session(Client(server, params))

    @server.feature(types.INITIALIZED)
    def initialized(_: types.InitializedParams) -> None:
        session, options = server.session, server.session.client.options
        if isinstance(theirs := options.get("protocol"), int) and theirs != PROTOCOL:
            older = "the server: install review-lsp again" if theirs > PROTOCOL else "the editor plugin"
            session.client.fail(f"review-lsp {__version__} and this plugin do not match. Upgrade {older}.")
        ours = {key: value for key, value in options.items() if key != "protocol"}
        session.take_settings(ours.get("settings", ours))
        session.spawn(session.start())

    @server.feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
    def configured(params: types.DidChangeConfigurationParams) -> None:
        # Editors send other servers' sections too, or nothing at all.
        if isinstance(params.settings, dict) and "review-lsp" in params.settings:
            server.session.spawn(server.session.configure(params.settings))

    @server.feature(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS)
    def folders_changed(params: types.DidChangeWorkspaceFoldersParams) -> None:
        session = server.session
        for folder in params.event.added:
            session.spawn(session.discover(folder.uri))
        kept = [root for path in map(path_of, session.folders()) if path for root in session.roots_at(path)]
        for path in (path_of(folder.uri) for folder in params.event.removed):
            for root in session.roots_at(path)[:1] if path else ():
                if root not in kept:
                    session.spawn(session.release(root))

    @server.feature(types.WINDOW_WORK_DONE_PROGRESS_CANCEL)
    def progress_cancelled(params: types.WorkDoneProgressCancelParams) -> None:
        if cancel := server.session.client.on_progress_cancel.get(params.token):
            cancel()

    @server.feature(types.SHUTDOWN)
    async def shutdown(_: None) -> None:
        await asyncio.to_thread(server.session.stop)


def _answer_requests(server: Server) -> None:
    @server.feature(types.TEXT_DOCUMENT_HOVER)
    def hover(params: types.HoverParams) -> types.Hover | None:
        session = server.session
        root, placed = session.shown_in(params.text_document.uri)
        return Presenter(root, session.client).hover(placed, params.position) if root and placed else None

    kinds = [types.CodeActionKind.QuickFix.value, RUN_KIND]

    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions(kinds))
    def code_actions(params: types.CodeActionParams) -> list[types.CodeAction]:
        session, uri, context = server.session, params.text_document.uri, params.context
        root, placed = session.shown_in(uri)
        start, end = params.range.start, params.range.end
        # A selection of whole lines ends at the start of the next.
        lines = range(start.line, end.line + (end.character > 0 or end.line == start.line))
        actions = Presenter(root, session.client).actions(placed, lines, session.settings) if root and placed else []
        # Editors run source actions on save, and only the user's own request may spend money.
        if not (context.only and context.trigger_kind == types.CodeActionTriggerKind.Automatic):
            actions += run_actions(uri, root, session.client.has_plugin)
        only = tuple(f"{_name(kind)}." for kind in context.only or ())
        return [action for action in actions if not only or f"{_name(action.kind)}.".startswith(only)]


def _name(kind: object) -> str:
    return str(getattr(kind, "value", kind))
