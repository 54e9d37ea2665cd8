"""The agents. A lens is one prompt file, `prompts/lens-NAME.md`, and its name in a row here."""

from dataclasses import dataclass, replace
from typing import Literal

from review_lsp.config import Depth, Lens
from review_lsp.providers.protocol import Connection


@dataclass(frozen=True, slots=True)
class Agent:
    name: str
    prompt: str
    tier: Literal["review", "utility"]
    budget: int  # tool calls
    lenses: tuple[str, ...] = ()

    def model(self, connection: Connection) -> str:
        return connection.model if self.tier == "review" else connection.utility_model

    @property
    def needs_rules(self) -> bool:
        return self.lenses == ("guidelines",)

    @property
    def prompts(self) -> tuple[str, ...]:
        return ("system", "shard", self.prompt, *(f"lens-{lens}" for lens in self.lenses))


_FINDERS: dict[Depth, tuple[Agent, ...]] = {
    "fast": (Agent("all", "finder", "review", 8, ("bugs", "security", "quality", "guidelines")),),
    "standard": (
        Agent("bugs", "finder", "review", 16, ("bugs",)),
        Agent("security", "finder", "review", 16, ("security", "quality")),
        Agent("guidelines", "finder", "utility", 6, ("guidelines",)),
    ),
    "deep": (
        Agent("bugs", "finder", "review", 40, ("bugs",)),
        Agent("second look", "finder", "review", 40, ("second-look",)),
        Agent("security", "finder", "review", 30, ("security",)),
        Agent("quality", "finder", "review", 30, ("quality",)),
        Agent("guidelines", "finder", "review", 15, ("guidelines",)),
    ),
}
VALIDATORS: dict[Depth, Agent | None] = {
    "fast": None,
    "standard": Agent("validator", "validator", "review", 10),
    "deep": Agent("validator", "validator", "review", 24),
}
ANSWERER = Agent("question", "question", "review", 16)
SUMMARISER = Agent("summary", "summary", "utility", 0)
PROBE = Agent("probe", "probe", "review", 0)


def finders(depth: Depth, lenses: tuple[Lens, ...]) -> list[Agent]:
    wanted = {*lenses, *(["second-look"] if "bugs" in lenses else [])}
    agents = (replace(a, lenses=tuple(lens for lens in a.lenses if lens in wanted)) for a in _FINDERS[depth])
    return [agent for agent in agents if agent.lenses]
