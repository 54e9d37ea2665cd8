"""What a script sees and what it can reply, whatever the API's dialect."""

import threading
from dataclasses import dataclass, field
from email.message import Message


@dataclass
class Request:
    model: str
    system: str
    prompt: str  # the user's first message
    results: list[str]  # of every tool call so far
    turn: int  # 0 for a conversation's first request
    tools: list[str]  # without a runtime's prefixes, and without the tool that takes the answer
    headers: Message = field(repr=False)  # names are case-insensitive
    body: dict = field(repr=False)
    path: str
    time: float


@dataclass
class Answer:
    """A string is sent as it is, in place of the JSON."""

    value: dict | str
    pause: threading.Event | None = None  # waited for after the first finding, or after the verdict


@dataclass
class Calls:
    calls: list[tuple[str, dict]]


@dataclass
class Prose:
    text: str


@dataclass
class Status:
    """An HTTP error. A `kind` of quota, overflow or unknown_model takes the vendor's code and wording."""

    code: int
    message: str = ""
    headers: dict[str, str] | None = None
    kind: str | None = None

    @classmethod
    def quota(cls):
        return cls(429, kind="quota")

    @classmethod
    def overflow(cls):
        return cls(400, kind="overflow")

    @classmethod
    def unknown_model(cls):
        return cls(404, kind="unknown_model")


@dataclass
class Stall:
    """The reply begins, then nothing comes until the client leaves."""


@dataclass
class Cut:
    """The reply begins, then the connection drops."""
