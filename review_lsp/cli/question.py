"""`review-lsp ask`, once its arguments are read."""

import contextlib
from dataclasses import replace

from review_lsp.cli import terminal
from review_lsp.config import Configuration, Layer
from review_lsp.report import wording
from review_lsp.service import reviewing
from review_lsp.service.project import Project
from review_lsp.service.snapshots import check_out


async def ask(project: Project, name: str, question: str, overrides: tuple[Layer, ...]) -> None:
    finding = project.finding(name)
    board = project.board(Configuration.load(*overrides).settings())
    found_in = None if finding.id in board.findings else project.store.scope_that_found(finding.id)
    order = reviewing.Order(found_in or board.scope_of(finding), overrides)
    with terminal.Progress() as progress, contextlib.ExitStack() as stack:
        if order.scope.kind == "pr":
            checkout = stack.enter_context(contextlib.closing(await check_out(project, order.scope)))
            order = replace(order, checkout=checkout)
        asked = order.checkout.project if order.checkout else project
        answer, run = await reviewing.ask(asked, finding, question, order, progress.emit, progress.choose)
    board.as_reviewed = True  # the citations were checked a moment ago
    terminal.say(terminal.page(project.root).answer(answer, board))
    for line in (f"{wording.payer(run)} · {run.usage}", *run.notes):
        terminal.complain(line)
