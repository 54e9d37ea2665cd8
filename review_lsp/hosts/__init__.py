"""Pull and merge requests, through the user's own `gh` and `glab`. Nothing is ever written to a host.

These functions block. They end promptly when another thread stops their `Processes`.
"""

import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from review_lsp.git.checkout import check_out, made_of, sweep
from review_lsp.git.command import Processes
from review_lsp.git.repository import Repository
from review_lsp.hosts.address import Finder
from review_lsp.hosts.diff import sides_of
from review_lsp.hosts.host import Listed
from review_lsp.hosts.intent import intent_of

__all__ = ["Listed", "Request", "list_requests", "open_request", "sweep"]


@dataclass(frozen=True)
class Request:
    name: str  # the same however it was asked for, such as owner/name#12; it is a reference too
    repository: Repository  # the checkout
    base: str  # the merge base
    head: str
    intent: str  # title, description, discussion and linked issues
    withheld: dict[str, str] = field(default_factory=dict)  # changed files that neither commit shows, with why
    notes: tuple[str, ...] = ()  # what the user should know


@contextlib.contextmanager
def open_request(reference: str, local: Repository | None, diff_only: bool, processes: Processes) -> Iterator[Request]:
    """`reference` is a number, a URL or a request's name. The checkout lasts as long as the block."""
    session = local.open(processes) if local else None
    finder = Finder(session, processes)
    host, number = finder.request(reference)
    details = host.details(number)
    with contextlib.ExitStack() as stack:
        with ThreadPoolExecutor(1) as pool:
            reading = pool.submit(intent_of, host, details)
            try:
                if diff_only:
                    old, new, withheld = sides_of(host.files(details))
                    repository, base, head = stack.enter_context(made_of(old, new, processes))
                else:
                    base, head, withheld = host.merge_base(details), details.head, {}
                    source = host.source(details, finder.remote_of(host, details.project))
                    repository = stack.enter_context(check_out(source, base, head, session, processes))
            except BaseException:
                processes.stop()  # or the error would wait for the discussion
                raise
            intent, notes = reading.result()
        yield Request(host.name(details), repository, base, head, intent, withheld, notes)


def list_requests(local: Repository, processes: Processes) -> list[Listed]:
    """The hundred open requests that were updated last."""
    return Finder(local.open(processes), processes).own_host().open_requests()
