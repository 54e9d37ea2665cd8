"""The floor for the server: pygls with no logic, sending as much as we do."""

from lsprotocol import types
from pygls.lsp.server import LanguageServer

server = LanguageServer("bare", "0")


@server.feature(types.TEXT_DOCUMENT_HOVER)
def hover(params):
    return types.Hover("text")


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def changed(params):
    ranges = (types.Range(types.Position(line, 0), types.Position(line, 9)) for line in range(100))
    diagnostics = [types.Diagnostic(each, "message") for each in ranges]
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(params.text_document.uri, diagnostics))


server.start_io()
