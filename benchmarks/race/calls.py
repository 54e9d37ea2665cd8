"""One model call: how long it takes, what it costs, and which calls it had to wait for."""

from dataclasses import dataclass, field
from functools import cached_property

from benchmarks.race.cache import Split

CHARS_PER_TOKEN = 4


@dataclass(eq=False)
class Call:
    role: str
    about: str
    model: str
    turn: int
    start: float
    input: Split
    output: int = 0  # characters
    lookups: list[int] = field(default_factory=list)
    # Other calls, each with the seconds that it must have run before this one can start.
    after: list[tuple["Call", float]] = field(default_factory=list)

    @property
    def utility(self) -> bool:
        return "haiku" in self.model

    @property
    def latency(self) -> float:
        """Until the first byte. Input that is being written to the cache is not cached yet."""
        return 1 + (self.input.uncached + self.input.written) / 40_000

    def seconds_until(self, characters: int) -> float:
        return self.latency + characters / (640 if self.utility else 320)

    @property
    def seconds(self) -> float:
        return self.seconds_until(self.output)

    @property
    def end(self) -> float:
        return self.start + self.seconds

    @property
    def tokens(self) -> dict[str, int]:
        given = self.input
        characters = {"uncached": given.uncached, "written": given.written, "read": given.read, "output": self.output}
        return {kind: round(count / CHARS_PER_TOKEN) for kind, count in characters.items()}

    @property
    def cost(self) -> float:
        """In input-token equivalents."""
        weights = {"uncached": 1, "written": 1.25, "read": 0.1, "output": 5}
        return sum(weights[kind] * count for kind, count in self.tokens.items()) / (3 if self.utility else 1)

    @cached_property
    def earliest_start(self) -> float:
        """Had nothing but the model taken any time."""
        return max((call.earliest_start + seconds for call, seconds in self.after), default=0)


def floor(calls: list[Call]) -> float:
    """The model's own time on the critical path."""
    return max((call.earliest_start + call.seconds for call in calls), default=0)
