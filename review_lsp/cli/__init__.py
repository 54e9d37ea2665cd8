"""The `review-lsp` command."""

import sys


def main() -> None:
    # An editor is waiting, and `serve` needs no argument parser.
    if sys.argv[1:] in (["serve"], ["serve", "--stdio"]):
        from review_lsp.lsp.server import serve

        serve()
    else:
        from review_lsp.cli.app import run

        run(sys.argv[1:])
