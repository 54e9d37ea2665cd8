"""The exact record of a run."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Entry:
    seconds: float  # since the run began
    agent: str
    kind: str
    text: str
