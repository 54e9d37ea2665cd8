"""Find, anchor, match, validate, publish. After `find` there is no barrier: each candidate goes on alone."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from review_lsp.config import Settings
from review_lsp.core.errors import ReviewError
from review_lsp.core.findings import Finding, Span, Verification
from review_lsp.core.text import counted, digest
from review_lsp.providers.protocol import Fault, ProviderError
from review_lsp.review import answers
from review_lsp.review.agents import SUMMARISER, VALIDATORS, Agent, finders
from review_lsp.review.anchor import anchor
from review_lsp.review.answers import Candidate, MalformedError, Reply
from review_lsp.review.briefs import finder_brief, handed_over, validator_brief
from review_lsp.review.fixes import make_fix
from review_lsp.review.journal import Journal
from review_lsp.review.ledger import Claim, Ledger
from review_lsp.review.material import Material
from review_lsp.review.memory import Judgement, Memory, Pass
from review_lsp.review.plan import Plan
from review_lsp.review.prompting import render
from review_lsp.review.runner import Job, Runner
from review_lsp.review.shards import Shard, Sharder
from review_lsp.review.tools import Lookup, Tools
from review_lsp.review.view import inside
from review_lsp.system.tasks import uninterrupted

MOST_INTENT_CHARS = 6_000
_SPARE_RUNTIMES = 2


class Stages:
    def __init__(
        self,
        plan: Plan,
        sharder: Sharder,
        ledger: Ledger,
        memory: Memory,
        tools: Tools,
        runner: Runner,
        journal: Journal,
        settings: Settings,
    ) -> None:
        self._plan, self._sharder, self._ledger, self._memory = plan, sharder, ledger, memory
        self._tools, self._runner, self._journal, self._settings = tools, runner, journal, settings
        self._material, self._validator = sharder.material, VALIDATORS[settings.depth]
        # Finders leave room, so that a validator never queues behind every shard.
        self._finder_slots = asyncio.Semaphore(max(1, settings.concurrency * 3 // 4))
        self._tasks = asyncio.TaskGroup()
        self._prefixes: dict[Shard, asyncio.Task[str]] = {}
        self._validations: dict[str, asyncio.Task[None]] = {}
        self._candidates: dict[tuple[Agent, str], list[Candidate]] = defaultdict(list)
        self._readings_left = len(plan.readings)
        self._admitted = 0
        self._raised = False
        self.unread = plan.parts()
        self.unjudged: dict[int, Claim] = {}
        self.errors: list[ReviewError] = []
        self.failed_reading: dict[tuple[Agent, str], ReviewError] = {}

    @property
    def achieved_something(self) -> bool:
        passes = self._plan.passes_remembered + len(self._plan.keys) - len(+self.unread)
        return bool(passes or self._raised or not self._plan.keys)

    async def run(self, carried: list[Claim]) -> None:
        async with self._tasks:
            for agent, _ in self._plan.readings[: self._settings.concurrency]:
                peers = sum(other.tier == agent.tier for other, _ in self._plan.readings)
                self._tasks.create_task(self._runner.prepare(agent, peers))
            await self._summarise_intent()
            for claim in carried:
                self._validate_soon(claim, self._shard_with(claim.finding.span), [])
            for agent, path, candidate in self._plan.remembered:
                if again := self._admit(agent, agent.name, candidate):
                    self._validate_soon(again, self._shard_with(again.finding.span, path), [])
            for agent, shard in self._plan.readings:
                self._tasks.create_task(self._find(agent, shard, self._name(agent, shard)))
            self._report_progress()

    # Find

    async def _find(self, agent: Agent, shard: Shard, name: str) -> None:
        paths = [path for path in shard.paths if (agent, path) in self.unread]
        found: dict[Candidate, None] = {}

        def take(item: object) -> None:
            try:
                candidate = answers.parse_candidate(item)
            except MalformedError as error:
                self._journal.tell(name, "dropped", f"a malformed finding: {error}")
                return
            if candidate not in found and len(found) < answers.MOST_FINDINGS:
                found[candidate] = None
                if claim := self._admit(agent, name, candidate):
                    self._validate_soon(claim, shard, handed_over(job.lookups, self._sharder.room.lookups))

        try:
            async with self._finder_slots:
                alone = len(finders(self._settings.depth, self._settings.lenses)) == 1
                brief = finder_brief(agent, shard, self._ledger, alone)
                job = Job(name, agent, (await self._prefix(shard),), brief, take, self._keep_validators_ready)
                await self._runner.run(job, answers.check_findings)
        except ReviewError as error:
            if _overflowed(error) and (halves := shard.halves()):
                self._journal.tell(name, "split", "the shard is too large for the model; reading it in halves")
                self._read_in_halves(agent, name, paths, halves)
            else:
                self.errors.append(error)
                self.failed_reading |= {(agent, path): error for path in paths}
        else:
            self._journal.tell(name, "finished", counted(len(found), "candidate"))
            await self._remember_pass(agent, paths, list(found))
        finally:
            self._readings_left -= 1
            self._report_progress()

    def _read_in_halves(self, agent: Agent, name: str, paths: list[str], halves: list[Shard]) -> None:
        self.unread.subtract((agent, path) for path in paths)
        for letter, half in zip("ab", halves, strict=True):
            if needed := [(agent, path) for path in half.paths if path in paths]:
                self.unread.update(needed)
                self._readings_left += 1
                self._tasks.create_task(self._find(agent, half, f"{name}.{letter}"))

    async def _remember_pass(self, agent: Agent, paths: list[str], candidates: list[Candidate]) -> None:
        finished = {}
        for path in paths:
            # Any of the files may be what breaks a caller outside them.
            own = (c for c in candidates if inside(c.file) == path or inside(c.file) not in paths)
            self._candidates[agent, path] += own
            self.unread[agent, path] -= 1
            if not self.unread[agent, path]:
                finished[self._plan.keys[agent, path]] = Pass(tuple(self._candidates[agent, path]))
        if finished:
            await self._keep(finished)

    # Anchor and match

    def _admit(self, agent: Agent, name: str, candidate: Candidate) -> Claim | None:
        about = f"{candidate.title} ({candidate.file}:{candidate.line})"
        place = anchor(self._material, candidate.file, candidate.line, candidate.quote)
        if place is None:
            self._journal.tell(name, "dropped", f"{about}: its quote is not in the file", candidate.quote)
            return None
        if reason := _out_of_bounds(self._material, agent, candidate, place.span.file):
            self._journal.tell(name, "dropped", f"{about}: {reason}")
            return None
        text = self._material.view.text_or_empty(place.span.file)
        finding = Finding(
            *("", place.span, candidate.priority, bool(candidate.pre_existing), candidate.confidence),
            *(candidate.title, candidate.description, agent.name),
            fix=make_fix(text, place, candidate.quote, candidate.fix),
        )
        # Where a validator will compare the two claims, the finder's word is not taken for it.
        claim = self._ledger.admit(finding, place.occurrence, None if self._validator else candidate.same_as)
        self._raised = True
        self._journal.tell(name, "candidate" if claim else "matched", about)
        return claim

    # Validate and publish

    def _validate_soon(self, claim: Claim, shard: Shard, lookups: list[Lookup]) -> None:
        if self._validator:
            self._admitted += 1
            self.unjudged[id(claim)] = claim
            task = self._tasks.create_task(self._validate(self._validator, claim, shard, lookups))
            if not claim.stale:
                self._validations[claim.finding.id] = task
            self._report_progress()
        elif not claim.stale:
            self._ledger.publish(claim)

    async def _validate(self, agent: Agent, claim: Claim, shard: Shard, lookups: list[Lookup]) -> None:
        name, finding = f"{agent.name} {claim.finding.id}", claim.finding
        key = self._memory.judgement_key(agent, finding)
        judgement = remembered = await asyncio.to_thread(self._recall, key, finding)
        try:
            if judgement is None:
                judgement = await self._judge(name, agent, claim, shard, lookups)
        except ReviewError as error:
            self.errors.append(error)
            return
        reply = judgement.reply
        # The finding that this one repeats may itself turn out to repeat another.
        if any(rival.id == reply.same_as for rival in claim.rivals) and reply.same_as in self._validations:
            await asyncio.wait([self._validations[reply.same_as]])
        self._settle(name, claim, judgement, remembered is not None)
        del self.unjudged[id(claim)]
        self._report_progress()
        if remembered is None:
            await self._keep({key: judgement})

    def _recall(self, key: str, finding: Finding) -> Judgement | None:
        judgement = self._memory.recall(Judgement, [key]).get(key)
        return judgement if judgement and self._memory.still_holds(judgement, finding, self._tools) else None

    async def _judge(self, name: str, agent: Agent, claim: Claim, shard: Shard, lookups: list[Lookup]) -> Judgement:
        shared = (await self._prefix(shard), *([render("lookups", lookups=lookups)] if lookups else []))
        brief = validator_brief(agent, claim, self._material.view, self._ledger.dismissals)

        def heard(field: str, value: str) -> None:
            if (field, value) == ("verdict", "confirmed") and self._ledger.show_early(claim):
                self._journal.tell(name, "shown", claim.finding.title)

        job = Job(name, agent, shared, brief, on_responding=self._keep_validators_ready, on_field=heard)
        try:
            reply = await self._runner.run(job, answers.parse_judgement)
        except ReviewError as error:
            if not (_overflowed(error) and shard.sections):
                raise
            return await self._judge(name, agent, claim, Shard((), (claim.finding.span.file,)), [])
        return self._memory.judgement(claim.finding, reply, [*lookups, *job.lookups])

    def _settle(self, name: str, claim: Claim, judgement: Judgement, remembered: bool) -> None:
        reply, finding = judgement.reply, claim.finding
        evidence = cited(self._material, reply)
        # A verdict that rests only on code that does not exist decides nothing.
        unfounded = bool(reply.evidence) and not evidence
        kind = f"{reply.verdict}{' (remembered)' * remembered}{', on evidence that is not in the code' * unfounded}"
        self._journal.tell(name, kind, f"{finding.title}: {reply.reasoning}")
        if reply.verdict == "refuted" and not unfounded:
            self._ledger.refute(claim)
            return
        confirmed = Verification.UNVERIFIED if unfounded else Verification.CONFIRMED
        claim.corrected = reply.priority is not None
        # An earlier finding has had its remembered correction, and perhaps a higher priority since.
        priority = finding.priority if reply.priority is None or (claim.carried and remembered) else reply.priority
        claim.finding = replace(
            finding,
            priority=priority,
            description=reply.description or finding.description,
            reasoning=reply.reasoning or "",
            evidence=evidence,
            verification=confirmed if reply.verdict == "confirmed" else Verification.UNCERTAIN,
            fix=finding.fix if judgement.accepted_fix == digest(finding.fix) else None,
        )
        self._ledger.publish(claim, reply.same_as)

    # Shared

    async def _summarise_intent(self) -> None:
        intent = self._sharder.intent
        if len(intent) <= MOST_INTENT_CHARS:
            return
        self._sharder.intent = intent[:MOST_INTENT_CHARS] + "\n[Cut here.]"
        key = self._memory.key(SUMMARISER, "", intent)
        reply = self._memory.recall(Reply, [key]).get(key)
        if reply is None and self._plan.readings:
            self._journal.stage("Summarising the discussion")
            room = self._sharder.room.diff
            said = intent if len(intent) <= room else f"{intent[: room // 2]}\n[Cut here.]\n{intent[-room // 2 :]}"
            job = Job(SUMMARISER.name, SUMMARISER, (), render(SUMMARISER.prompt, intent=said))
            try:
                reply = await self._runner.run(job, answers.parse_prose)
            except ReviewError as error:
                self.errors.append(error)
                return
            self._memory.keep({key: reply})
        if reply and reply.reasoning:
            self._sharder.intent = reply.reasoning

    async def _keep(self, work: Mapping[str, object]) -> None:
        """It has been paid for, so a cancel must not lose it."""
        await uninterrupted(asyncio.to_thread(self._memory.keep, work))

    async def _prefix(self, shard: Shard) -> str:
        if shard not in self._prefixes:
            self._prefixes[shard] = self._tasks.create_task(asyncio.to_thread(self._sharder.prefix, shard))
        return await self._prefixes[shard]

    def _shard_with(self, span: Span, read_in: str | None = None) -> Shard:
        path = span.file if span.file in self._material.diffs else read_in or span.file
        reading = [
            (s.distance(span.line), shard) for shard in self._plan.shards for s in shard.sections if s.path == path
        ]
        return min(reading, key=lambda each: each[0])[1] if reading else self._sharder.around(path, span.line)

    def _name(self, agent: Agent, shard: Shard) -> str:
        shards = self._plan.shards
        return agent.name if len(shards) == 1 else f"{agent.name} {shards.index(shard) + 1}"

    def _keep_validators_ready(self) -> None:
        if self._validator and self._readings_left:
            self._tasks.create_task(self._runner.prepare(self._validator, _SPARE_RUNTIMES))

    def _report_progress(self) -> None:
        judged = f"{self._admitted - len(self.unjudged)} of {self._admitted}"
        if self._readings_left:
            validated = f", {judged} validated" * bool(self._admitted)
            self._journal.stage(f"Finding: {counted(self._readings_left, 'agent')} at work{validated}")
        else:
            self._journal.stage(f"Validating: {judged}" if self._admitted else "Finishing")


def cited(material: Material, reply: Reply) -> tuple[Span, ...]:
    """The evidence that is really in the code."""
    places = (anchor(material, each.file, each.line, each.quote) for each in (reply.evidence or [])[:8])
    return tuple(dict.fromkeys(place.span for place in places if place))


def _overflowed(error: ReviewError) -> bool:
    return isinstance(error, ProviderError) and error.fault is Fault.OVERFLOW


def _out_of_bounds(material: Material, agent: Agent, candidate: Candidate, file: str) -> str | None:
    if file in material.excluded:
        return f"the file is skipped ({material.excluded[file]})"
    broken = [rule for rule in material.rules if rule.path == inside(candidate.rule or "")]
    if agent.needs_rules and not broken:
        broken = material.rules
    if broken and not any(rule.governs(file) or rule.path == file for rule in broken):
        return "the rule does not govern that file"
    return None
