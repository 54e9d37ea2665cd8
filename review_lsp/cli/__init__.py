"""The `review-lsp` command."""

import gc
import os
import sys


def main() -> None:
    # Our libraries make many lasting objects as they are imported, which the collector would scan in vain.
    gc.set_threshold(20_000, 10, 100)
    # Pydantic would search every installed package for plugins, which may record what it validates.
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"
    # An editor is waiting, and `serve` needs no argument parser.
    if sys.argv[1:] in (["serve"], ["serve", "--stdio"]):
        from review_lsp.lsp.stdio import serve

        serve()
    else:
        from review_lsp.cli.app import run

        run(sys.argv[1:])
