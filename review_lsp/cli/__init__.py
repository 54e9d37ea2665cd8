"""The `review-lsp` command."""

import gc
import sys


def main() -> None:
    # Our libraries make many lasting objects as they are imported, which the collector would scan in vain.
    gc.set_threshold(50_000, 10, 100)
    # An editor is waiting, and `serve` needs no argument parser.
    if sys.argv[1:] in (["serve"], ["serve", "--stdio"]):
        from review_lsp.lsp.server import serve

        serve()
    else:
        from review_lsp.cli.app import run

        run(sys.argv[1:])
