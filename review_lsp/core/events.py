"""Progress: one stream of events that both front ends draw."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from review_lsp.core.findings import Finding
from review_lsp.core.locate import Version


@dataclass(frozen=True, slots=True)
class Stage:
    """What the run as a whole is doing."""

    text: str


@dataclass(frozen=True, slots=True)
class Activity:
    """A line of the live log."""

    agent: str
    text: str

    def __str__(self) -> str:
        return f"{self.agent}: {self.text}"


@dataclass(frozen=True, slots=True)
class Found:
    """A finding that is ready to show, with the versions that it needs to be placed."""

    finding: Finding
    versions: tuple[Version, ...]


Event = Stage | Activity | Found
Emit = Callable[[Event], None]

# Puts a question with its choices to the user. None: declined, or nobody can be asked.
Choose = Callable[[str, Sequence[str]], Awaitable[str | None]]


async def nobody(question: str, choices: Sequence[str]) -> None:
    return None
