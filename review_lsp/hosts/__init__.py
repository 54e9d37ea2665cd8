"""Pull and merge requests, through the user's own `gh` and `glab`. Nothing is ever written to a host."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from review_lsp.git.command import Processes
from review_lsp.git.repository import Repository


@dataclass(frozen=True)
class Request:
    name: str  # the same however it was asked for, such as owner/name#12
    repository: Repository  # the checkout
    base: str  # the merge base
    head: str
    intent: str  # title, description, discussion and linked issues


@dataclass(frozen=True)
class Listed:
    number: int
    title: str
    author: str
    url: str


@contextlib.contextmanager
def open_request(reference: str, local: Repository | None, diff_only: bool, processes: Processes) -> Iterator[Request]:
    raise NotImplementedError
    yield


def list_requests(local: Repository, processes: Processes) -> list[Listed]:
    raise NotImplementedError
