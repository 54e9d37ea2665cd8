"""What every provider does: run one task and report what happens. It knows nothing of reviewing."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from review_lsp.core.errors import ReviewError
from review_lsp.core.tools import CallTool, Json, ToolSpec
from review_lsp.core.usage import Usage


@dataclass(frozen=True, slots=True)
class Connection:
    """A usable provider, as the user has set it up."""

    provider: str
    model: str
    utility_model: str
    credential: str  # which credential pays, in words; never its value


@dataclass(frozen=True, slots=True)
class Persona:
    """What all agents of a run have in common, so that they share one cached prefix."""

    system: str
    tools: tuple[ToolSpec, ...]
    schema: Json  # of the answer; optional fields are absent from `required`
    streamed: str  # the answer's list whose items are reported one by one


@dataclass(frozen=True, slots=True)
class Task:
    """One conversation. The user message is the `shared` blocks, which are cached, then the instruction."""

    model: str
    shared: tuple[str, ...]
    instruction: str


@dataclass(frozen=True, slots=True)
class Launched:
    """The command line or endpoint that serves the task, for the log. Holds no credential."""

    command: str


@dataclass(frozen=True, slots=True)
class Responding:
    """The first byte of the first reply came, so the shared blocks are now cached."""


@dataclass(frozen=True, slots=True)
class Waiting:
    """The runtime will repeat a request by itself."""

    seconds: float
    reason: str


@dataclass(frozen=True, slots=True)
class Spent:
    """The tokens of one model call. The runner prices them."""

    usage: Usage


@dataclass(frozen=True, slots=True)
class Item:
    """A finished item of the streamed list, unchecked."""

    value: object


@dataclass(frozen=True, slots=True)
class Field:
    """A finished top-level string of an answer that is still being written, unchecked."""

    name: str
    value: str


@dataclass(frozen=True, slots=True)
class Answered:
    """The last event: the whole answer, unchecked. A reply that is no JSON object comes as its text."""

    value: Json | str


Part = Item | Field
ProviderEvent = Launched | Responding | Waiting | Spent | Part | Answered


class Fault(StrEnum):
    AUTH = "auth"
    QUOTA = "quota"
    MODEL = "model"
    OVERFLOW = "overflow"
    BUSY = "busy"  # 429, 529 and other 5xx
    CONNECTION = "connection"  # unreachable, stalled or cut
    RUNTIME = "runtime"  # it died, or refused an option
    REJECTED = "rejected"  # any other refusal of the request


class ProviderError(ReviewError):
    """`retry_after` is the least wait before another try; None when trying again is of no use."""

    def __init__(self, fault: Fault, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.fault = fault
        self.retry_after = retry_after


class Provider(Protocol):
    def prepare(self, model: str, count: int) -> None:
        """Have `count` idle runtimes for this model connecting in the background. Sends nothing."""

    def run(self, task: Task, call_tool: CallTool) -> AsyncGenerator[ProviderEvent, None]:
        """Cancelling the consumer, or closing the generator, stops the model calls at once."""

    async def close(self) -> None:
        """End every child process."""
