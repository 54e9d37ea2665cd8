"""`review-lsp ask`, once its arguments are read."""

from review_lsp.cli import terminal
from review_lsp.config import Configuration, Layer
from review_lsp.report import wording
from review_lsp.service import reviewing
from review_lsp.service.project import Project


async def ask(project: Project, name: str, question: str, overrides: tuple[Layer, ...]) -> None:
    finding = project.finding(name)
    board = project.board(Configuration.load(*overrides).settings())
    order = reviewing.Order(board.scope_of(finding), overrides)
    with terminal.Progress() as progress:
        answer, run = await reviewing.ask(project, finding, question, order, progress.emit, progress.choose)
    board.as_reviewed = True  # the citations were checked a moment ago
    terminal.say(terminal.page(project.root).answer(answer, board))
    for line in (f"{wording.payer(run)} · {run.usage}", *run.notes):
        terminal.complain(line)
