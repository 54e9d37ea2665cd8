"""An editor, as pytest-lsp's client, in front of a real server process."""

import asyncio
import contextlib
import time

from lsprotocol import types
from pygls.protocol import default_converter
from pytest_lsp import LanguageClient

from tests.support.repository import COMMAND

_CONVERTER = default_converter()


def _converter():
    """lsprotocol reads any code action that has a command as a bare command."""
    converter = default_converter()
    either = types.Command | types.CodeAction
    converter.register_structure_hook(either, lambda value, _: converter.structure(value, types.CodeAction))
    return converter


async def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        await asyncio.sleep(0.005)
    return value


def plain(value):
    """pygls turns the objects of unknown methods into named tuples."""
    if hasattr(value, "_asdict"):
        return {key: plain(each) for key, each in value._asdict().items()}
    return [plain(each) for each in value] if isinstance(value, list) else value


class Editor:
    def __init__(self, repo, encoding="utf-16"):
        self.repo, self.encoding = repo, encoding
        self.client = LanguageClient(converter_factory=_converter)
        self.published, self.messages, self.progress, self.questions, self.edits = {}, [], [], [], []
        self.notified = {name: [] for name in ("status", "closed", "log", "clipboard")}
        self.ended = 0
        self.choose = lambda question, choices: None
        self.typed = None  # the answer to a request for text
        self._versions = {}
        self._listen()

    def _listen(self):
        on = self.client.feature

        @on(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def diagnostics(params):
            self.published[params.uri] = list(params.diagnostics)

        @on(types.PROGRESS)
        def progress(params):
            self.progress.append({"token": params.token, **params.value})
            self.ended += params.value["kind"] == "end"

        @on(types.WINDOW_SHOW_MESSAGE_REQUEST)
        def question(params):
            self.questions.append((params.message, [action.title for action in params.actions]))
            chosen = self.choose(*self.questions[-1])
            return chosen and types.MessageActionItem(chosen)

        @on(types.WORKSPACE_APPLY_EDIT)
        def edit(params):
            self.edits.append(params.edit)
            return types.ApplyWorkspaceEditResult(True)

        on(types.WINDOW_SHOW_MESSAGE)(lambda params: self.messages.append((params.type, params.message)))
        on(types.WINDOW_LOG_MESSAGE)(lambda params: self.notified["log"].append({"line": params.message}))
        on(types.WINDOW_WORK_DONE_PROGRESS_CREATE)(lambda params: None)
        on("review-lsp/input")(lambda params: self.typed)
        for name, kept in self.notified.items():
            on(f"review-lsp/{name}")(lambda params, kept=kept: kept.append(plain(params)))

    async def start(self, folders=None, options=None, command=(COMMAND, "serve")):
        folders = [self.repo.root] if folders is None else folders
        await self.client.start_io(*command, env=self.repo.env, cwd=self.repo.root)
        capabilities = {
            "general": {"positionEncodings": [self.encoding]},
            "window": {"workDoneProgress": True},
            "workspace": {"applyEdit": True, "workspaceEdit": {"documentChanges": True}, "workspaceFolders": True},
        }
        self.initialized = await self.client.initialize_session(
            types.InitializeParams(
                capabilities=_CONVERTER.structure(capabilities, types.ClientCapabilities),
                workspace_folders=[types.WorkspaceFolder(folder.as_uri(), folder.name) for folder in folders],
                initialization_options=options,
            )
        )
        return self

    @property
    def process(self):
        return self.client._server

    async def stop(self):
        if self.process.returncode is None:
            with contextlib.suppress(TimeoutError, RuntimeError):
                await asyncio.wait_for(self.client.shutdown_session(), 20)
        with contextlib.suppress(ProcessLookupError):
            self.process.kill()
        await self.client.stop()

    async def command(self, name, **arguments):
        params = types.ExecuteCommandParams(f"review-lsp.{name}", [arguments] if arguments else None)
        return plain(await self.client.workspace_execute_command_async(params))

    async def finish(self, name, **arguments):
        """Run a command that reports progress, to its end. Returns the last message."""
        ended = self.ended
        await self.command(name, **arguments)
        await until(lambda: self.ended > ended)
        await self.settle()
        return self.messages[-1][1] if self.messages else None

    async def review(self, **arguments):
        return await self.finish("run", **arguments)

    async def status(self):
        return (await self.command("status"))[0]

    def open(self, name, text=None, uri=None):
        uri = uri or self.repo.uri(name)
        self._versions[uri] = 1
        item = types.TextDocumentItem(uri, "", 1, self.repo.read(name) if text is None else text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))

    def close(self, name):
        self.client.text_document_did_close(types.DidCloseTextDocumentParams(self._identifier(name)))

    def type(self, name, start, end, text):
        """Positions are (line, character), from 0."""
        uri = self.repo.uri(name)
        self._versions[uri] += 1
        change = types.TextDocumentContentChangePartial(types.Range(types.Position(*start), types.Position(*end)), text)
        document = types.VersionedTextDocumentIdentifier(self._versions[uri], uri)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))

    async def settle(self):
        """The server answers in order, so what earlier edits published has arrived after this."""
        await self.hover("none", 0)

    def diagnostics(self, name):
        return sorted(self.published.get(self.repo.uri(name), []), key=lambda each: each.range.start.line)

    def shown(self, name):
        """Each diagnostic's line, from 1, and message."""
        return [(each.range.start.line + 1, each.message) for each in self.diagnostics(name)]

    async def hover(self, name, line, character=0):
        params = types.HoverParams(self._identifier(name), types.Position(line, character))
        found = await self.client.text_document_hover_async(params)
        return found and found.contents.value

    async def actions(self, name, line, **context):
        at = types.Position(line, 0)
        params = types.CodeActionParams(
            self._identifier(name), types.Range(at, at), types.CodeActionContext([], **context)
        )
        return {action.title: action for action in await self.client.text_document_code_action_async(params)}

    async def perform(self, action):
        return await self.command(action.command.command.removeprefix("review-lsp."), **action.command.arguments[0])

    def _identifier(self, name):
        return types.TextDocumentIdentifier(self.repo.uri(name))
