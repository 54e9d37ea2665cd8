"""A review: snapshot → rules → checks → shards → find → anchor → match → validate → publish."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace

from review_lsp import __version__
from review_lsp.config import Settings
from review_lsp.core.errors import ReviewError, UsageError
from review_lsp.core.events import Choose
from review_lsp.core.locate import Version
from review_lsp.core.runs import FileReport, FileStatus, Outcome, Run, Scope
from review_lsp.core.text import counted, digest
from review_lsp.git.snapshot import Snapshot
from review_lsp.providers.prices import context_of
from review_lsp.providers.protocol import Connection, Task
from review_lsp.review.agents import VALIDATORS, finders
from review_lsp.review.briefs import finder_brief
from review_lsp.review.checks import run_check
from review_lsp.review.journal import Journal
from review_lsp.review.ledger import Claim, Ledger, Past
from review_lsp.review.material import Material, gather
from review_lsp.review.memory import Memory
from review_lsp.review.plan import Estimate, Plan, estimate, make_plan
from review_lsp.review.prompting import prompts_digest, render
from review_lsp.review.runner import CostLimitError, Runner, record_task
from review_lsp.review.secrets import mask
from review_lsp.review.shards import Room, Sharder
from review_lsp.review.stages import Stages
from review_lsp.review.tools import Tools
from review_lsp.store import Store

_PROCEED = "Review"
_MOST_CAUSES = 2  # the log has all


@dataclass(frozen=True)
class Assignment:
    snapshot: Snapshot
    scope: Scope
    settings: Settings
    connection: Connection | None  # None: the checks alone
    no_model: str | None  # why, unless the user asked for that
    focus: str
    fresh: bool
    added_since: Callable[[str, list[str]], list[str]]

    @property
    def is_empty(self) -> bool:
        snapshot, scope = self.snapshot, self.scope
        if snapshot.trees["old"] != snapshot.trees["new"] and not scope.paths:
            return False
        changed = (path for change in snapshot.changes for path in (change.path, change.old_path))
        return not any(map(scope.covers, (*changed, *snapshot.left_out, *snapshot.missing)))

    @property
    def setup(self) -> str:
        return digest(self.settings.base_url, self.focus, self.scope.diff_only)

    @property
    def key(self) -> str:
        snapshot, settings = self.snapshot, self.settings
        model = self.connection and replace(self.connection, credential="")
        left = snapshot.left_out, snapshot.missing
        chosen = settings.depth, settings.lenses, settings.checks, settings.skip
        return digest(__version__, prompts_digest(), snapshot.trees, left, model, chosen, self.setup)

    def run(self, outcome: Outcome) -> Run:
        connection = self.connection
        return Run(
            self.scope,
            outcome,
            provider=connection.provider if connection else "checks",
            model=connection.model if connection else None,
            credential=connection.credential if connection else None,
            depth=self.settings.depth,
            key=self.key,
            head=self.snapshot.head,
        )


class Review:
    """Made in a thread, as it reads the change. Then `run` or `preview` it."""

    def __init__(self, assignment: Assignment, store: Store, past: Past, journal: Journal) -> None:
        self._assignment, self._journal = assignment, journal
        snapshot, scope, settings = assignment.snapshot, assignment.scope, assignment.settings
        last = past.run
        with_findings = sorted({finding.span.file for finding in last.findings}) if last else []
        self._material = material = gather(snapshot, scope, settings.skip, with_findings)
        self._ledger = Ledger(material, past, journal.emit, with_copies=not scope.is_live)
        judge = assignment.connection is not None and not assignment.fresh
        self._carried = self._ledger.carry(lambda lost: assignment.added_since(last.head if last else "", lost), judge)
        self._problems: list[str] = []
        self._plan, self._stages = Plan(), None
        if connection := assignment.connection:
            models = {connection.model, connection.utility_model}
            room = Room(min(context_of(connection, model, settings) for model in models))
            self._sharder = Sharder(material, room, assignment.focus, mask(snapshot.intent))
            self._memory = Memory(store, material, connection, assignment.setup, assignment.fresh)
            self._plan = make_plan(self._sharder, self._memory, settings, last)
            self._estimate = estimate(self._plan, material, connection, settings)
            tools = Tools(material, room.tool_output)
            self._runner = Runner(connection, settings, tools, journal)
            self._stages = Stages(
                self._plan, self._sharder, self._ledger, self._memory, tools, self._runner, journal, settings
            )

    async def run(self, choose: Choose) -> tuple[Run, list[Version]]:
        """Cancelling it returns what it had, as a cancelled run."""
        try:
            await self._check()
            if self._stages:
                await self._confirm_cost(choose)
                await self._consult_model(self._stages)
        except asyncio.CancelledError:
            if task := asyncio.current_task():
                task.uncancel()
            return self._conclude(cancelled=True)
        return self._conclude(cancelled=False)

    def preview(self) -> tuple[tuple[FileReport, ...], Estimate | None]:
        """Writes to the journal what `run` would send."""
        connection, settings = self._assignment.connection, self._assignment.settings
        if connection is None:
            return _file_reports(self._material, {}), None
        for agent, shard in self._plan.readings:
            brief = finder_brief(agent, shard, self._ledger, len(finders(settings.depth, settings.lenses)) == 1)
            task = Task(agent.model(connection), (self._sharder.prefix(shard),), brief)
            record_task(self._journal, f"{agent.name} {self._plan.shards.index(shard) + 1} ({task.model})", task)
        if self._plan.readings and (validator := VALIDATORS[settings.depth]):
            values = {"budget": validator.budget, "has_fix": True, "rivals": "", "earlier": False}
            brief = render(validator.prompt, candidate="(a finder's candidate)", **values)
            self._journal.record(f"each validator ({validator.model(connection)})", "instruction", brief)
        return _file_reports(self._material, {}), self._estimate

    async def _check(self) -> None:
        self._journal.stage("Running the built-in checks")
        for name in self._assignment.settings.checks:
            try:
                findings = await asyncio.to_thread(run_check, name, self._material)
            except ReviewError as error:
                self._problems.append(str(error))
                continue
            for finding in findings:
                self._journal.tell("checks", "found", f"{finding.title} ({finding.span.file}:{finding.span.line})")
                if claim := self._ledger.admit(finding):
                    self._ledger.publish(claim)

    async def _confirm_cost(self, choose: Choose) -> None:
        settings = self._assignment.settings
        if settings.max_cost is None and self._estimate.exceeds(settings.confirm_cost):
            large = f"Reviewing {counted(len(self._material.diffs), 'file')} would take {self._estimate}."
            if await choose(f"{large} Go ahead?", [_PROCEED, "Cancel"]) != _PROCEED:
                raise UsageError(f"{large} Nothing was sent. Review fewer paths, or set `max_cost` or `confirm_cost`.")

    async def _consult_model(self, stages: Stages) -> None:
        seconds = self._assignment.settings.deadline_seconds
        try:
            async with asyncio.timeout(seconds):
                await stages.run(self._carried)
        except TimeoutError:
            self._problems.append(f"The deadline of {seconds:g} s passed. Run again to go on from here.")
        finally:
            await self._runner.close()
        await asyncio.to_thread(self._memory.keep, self._plan.sections, used=True)

    def _conclude(self, cancelled: bool) -> tuple[Run, list[Version]]:
        assignment, stages, material = self._assignment, self._stages, self._material
        problems = ["The review was cancelled."] * cancelled + self._problems
        run, missed = assignment.run(Outcome.COMPLETE), dict[str, str]()
        achieved = True
        if stages:
            missed = _missed(stages, "cancelled" if cancelled else "not finished")
            unjudged = [] if cancelled else list(stages.unjudged.values())
            achieved = stages.achieved_something or any(isinstance(e, CostLimitError) for e in stages.errors)
            problems += list(dict.fromkeys(map(str, stages.errors)))[:_MOST_CAUSES]
            if achieved and not cancelled:
                problems += _shortfall(stages, unjudged)
            for claim in unjudged:
                if not claim.carried:
                    self._ledger.publish(claim)
            self._retire_unraised(missed)
            blobs = {path: pair for path, pair in self._plan.blobs.items() if path in material.diffs or path in missed}
            run = replace(run, usage=self._runner.usage, agents=self._runner.agents, blobs=blobs)
        elif assignment.no_model and material.diffs:
            problems.append(assignment.no_model)
        files = _file_reports(material, missed)
        unreadable = [file for file in material.unreviewed.values() if file.status is FileStatus.FAILED]
        problems += [f"{file.path} was not reviewed: {file.reason}." for file in unreadable[:3]]
        if cancelled:
            run = replace(run, outcome=Outcome.CANCELLED)
        elif problems:
            run = replace(run, outcome=Outcome.PARTIAL if achieved else Outcome.FAILED)
        notes = ["Only the diff was read, with no other context."] * assignment.scope.diff_only
        run = replace(run, problems=tuple(problems), files=files, notes=(*notes, *assignment.snapshot.notes))
        return self._ledger.conclude(run, keep_undecided=not assignment.fresh or bool(problems))

    def _retire_unraised(self, missed: dict[str, str]) -> None:
        """With no validator, a rewritten finding is fixed if the finder read its file and did not raise it."""
        if VALIDATORS[self._assignment.settings.depth] is None:
            for claim in self._carried:
                if claim.stale and claim.finding.span.file not in missed:
                    self._ledger.refute(claim)


def _file_reports(material: Material, missed: dict[str, str]) -> tuple[FileReport, ...]:
    read = {path: FileReport(path, FileStatus.REVIEWED, diff.caveat) for path, diff in material.diffs.items()}
    failed = {path: FileReport(path, FileStatus.FAILED, reason) for path, reason in missed.items()}
    return tuple(sorted((read | failed | material.unreviewed).values(), key=lambda file: file.path))


def _missed(stages: Stages, otherwise: str) -> dict[str, str]:
    """Why each file that a finder did not finish was missed."""
    lenses: dict[str, list[str]] = {}
    causes: dict[str, str] = {}
    for agent, path in +stages.unread:
        lenses.setdefault(path, []).extend(agent.lenses)
        causes.setdefault(path, str(stages.failed_reading.get((agent, path), otherwise)))
    return {path: f"not read for {', '.join(lenses[path])}: {causes[path]}" for path in lenses}


def _shortfall(stages: Stages, unjudged: list[Claim]) -> list[str]:
    unread = +stages.unread
    lenses = dict.fromkeys(lens for agent, _ in unread for lens in agent.lenses)
    files = counted(len({path for _, path in unread}), "file")
    return [
        *([f"Not reviewed for {', '.join(lenses)}: {files}."] if unread else []),
        *([f"Not validated: {counted(len(unjudged), 'finding')}."] if unjudged else []),
    ]
