"""Which finder must read which files, given what is finished already, and what that may cost."""

from collections import Counter
from dataclasses import dataclass, field

from review_lsp.config import Settings
from review_lsp.core.errors import UsageError
from review_lsp.core.runs import Run
from review_lsp.core.text import counted, digest
from review_lsp.core.usage import CHARS_PER_TOKEN, Price, Usage
from review_lsp.providers.prices import price_of
from review_lsp.providers.protocol import Connection
from review_lsp.review.agents import VALIDATORS, Agent, finders
from review_lsp.review.answers import Candidate
from review_lsp.review.diff import named
from review_lsp.review.material import Material
from review_lsp.review.memory import Memory, Pass
from review_lsp.review.shards import Section, Shard, Sharder, section_of

# Where no price is known, tokens are weighed as on a mid-priced hosted model.
_TYPICAL_PRICE = Price(input=3, cached=0.3, cache_write=3.75, output=15)


@dataclass
class Plan:
    shards: list[Shard] = field(default_factory=list)
    readings: list[tuple[Agent, Shard]] = field(default_factory=list)
    remembered: list[tuple[Agent, str, Candidate]] = field(default_factory=list)  # with the file that was read
    keys: dict[tuple[Agent, str], str] = field(default_factory=dict)  # of the passes that are missing
    blobs: dict[str, str] = field(default_factory=dict)  # of each file that is part of the review
    sections: dict[str, object] = field(default_factory=dict)  # kept, in case their change is reverted
    passes_remembered: int = 0

    def parts(self) -> Counter[tuple[Agent, str]]:
        """In how many shards each missing pass has a part."""
        return Counter(
            (agent, path) for agent, shard in self.readings for path in shard.paths if (agent, path) in self.keys
        )


def make_plan(sharder: Sharder, memory: Memory, settings: Settings, last: Run | None) -> Plan:
    material = sharder.material
    plan = Plan(blobs={path: diff.blobs for path, diff in material.diffs.items()})
    reverted = _reverted(material, memory, last) if last and material.diffs else {}
    if last:
        plan.blobs |= {path: last.blobs[path] for path in reverted}
    keys = {
        (agent, path): memory.key(agent, path, blobs, path in reverted)
        for agent in finders(settings.depth, settings.lenses)
        for path, blobs in plan.blobs.items()
        if not agent.needs_rules or material.rules_for([path])
    }
    passes = memory.recall(Pass, keys.values())
    plan.passes_remembered = len(passes)
    for (agent, path), key in keys.items():
        if key in passes:
            plan.remembered += [(agent, path, candidate) for candidate in passes[key].candidates]
        else:
            plan.keys[agent, path] = key
    paths = dict.fromkeys(path for _, path in plan.keys)
    sections = [reverted.get(path) or section_of(material.diffs[path]) for path in paths]
    plan.sections = {_section_key(s.path, plan.blobs[s.path]): s for s in sections if s.path not in reverted}
    plan.shards = sharder.pack(sections)
    plan.readings = [
        (agent, shard)
        for shard in plan.shards
        for agent in finders(settings.depth, settings.lenses)
        if any((agent, path) in plan.keys for path in shard.paths)
    ]
    return plan


def _section_key(path: str, blobs: str) -> str:
    return digest("section", path, blobs)


def _reverted(material: Material, memory: Memory, last: Run) -> dict[str, Section]:
    """Files that are back at their base. The rest of the change may still count on what they had."""
    keys = [
        _section_key(path, blobs)
        for path, blobs in last.blobs.items()
        if path not in material.diffs and blobs.partition(" ")[0] == material.view.blob(path)
    ]
    note = "(this diff was part of the change and has been UNDONE; report only what the rest still needs of it)"
    return {
        section.path: Section(section.path, f"{named(section.path)} {note}", section.rows)
        for section in memory.recall(Section, keys).values()
    }


@dataclass(frozen=True)
class Estimate:
    usage: Usage
    typical_cost: float

    def __str__(self) -> str:
        tokens = counted(round(self.usage.input_tokens + self.usage.output_tokens, -3), "token")
        cost = self.usage.cost_usd
        return f"about {tokens} (no price is known)" if cost is None else f"about ${cost:.2f} ({tokens})"

    def exceeds(self, dollars: float) -> bool:
        return (self.typical_cost if self.usage.cost_usd is None else self.usage.cost_usd) > dollars


def estimate(plan: Plan, material: Material, connection: Connection, settings: Settings) -> Estimate:
    """Supposes two rounds of look-ups for each finder, and a candidate for each 1,500 tokens of diff."""
    tokens: dict[str, Usage] = {}

    def add(agent: Agent, count: int, read: int, written: int, output: int) -> None:
        model = agent.model(connection)
        usage = Usage(count, count * (read + written), count * read, count * written, count * output)
        tokens[model] = tokens.get(model, Usage()) + usage

    for shard in plan.shards:
        rules = sum(len(rule.text) for rule in material.rules_for(shard.paths))
        prefix = 2_500 + (shard.size + rules) // CHARS_PER_TOKEN
        agents = [agent for agent, read in plan.readings if read is shard]
        for agent in {agent.model(connection): agent for agent in agents}.values():
            add(agent, 1, 0, prefix, 0)
        for agent in agents:
            add(agent, 3, prefix, 100 * agent.budget, 500)
        if validator := VALIDATORS[settings.depth]:
            add(validator, min(2 + shard.size // (1_500 * CHARS_PER_TOKEN), 12), 2 * prefix, 1_500, 400)

    total = Usage()
    for model, usage in tokens.items():
        price = price_of(connection, model, settings)
        if price is None and settings.max_cost is not None:
            raise UsageError(f"A cost limit needs the price of {model}. Set `price_input` and `price_output`.")
        total += usage + Usage(cost_usd=price.of(usage) if price else None)
    return Estimate(total, _TYPICAL_PRICE.of(total))
