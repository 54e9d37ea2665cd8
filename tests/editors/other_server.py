"""A language's own server, for ours to live beside: one hover and one code action, everywhere."""

import sys

from lsprotocol import types

COMMAND = [sys.executable, __file__]
HOVER = "What the other server knows"
ACTION = "The other server's action"

if __name__ == "__main__":
    from pygls.lsp.server import LanguageServer

    server = LanguageServer("other", "1")
    server.feature(types.TEXT_DOCUMENT_HOVER)(lambda params: types.Hover(HOVER))
    server.feature(types.TEXT_DOCUMENT_CODE_ACTION)(lambda params: [types.CodeAction(ACTION, "quickfix")])
    server.start_io()
