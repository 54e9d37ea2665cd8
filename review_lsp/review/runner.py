"""The one place that talks to a provider. It owns concurrency, budgets, retries, usage and the log."""

import asyncio
import contextlib
import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from review_lsp.config import Settings
from review_lsp.core.errors import ReviewError
from review_lsp.core.runs import AgentUsage
from review_lsp.core.tools import Json
from review_lsp.core.usage import Price, Usage
from review_lsp.providers import open_provider, protocol
from review_lsp.providers.prices import price_of
from review_lsp.providers.protocol import Connection, Fault, Provider, ProviderError, Task
from review_lsp.review.agents import Agent
from review_lsp.review.answers import MalformedError
from review_lsp.review.journal import Journal
from review_lsp.review.prompting import persona, render
from review_lsp.review.secrets import mask
from review_lsp.review.tools import Lookup, Tools
from review_lsp.system.tasks import uninterrupted

T = TypeVar("T")

_RETRIES = 2
# After this many agents in a row have failed on the service, the rest would only wait to fail too.
_MOST_FAILURES_IN_A_ROW = 4
_MOST_REFUSED_CALLS = 40
_SPARE_TURNS = 4
_STOPPED = "An agent went on calling tools past its budget, and was stopped. Run again."
_BUDGET_SPENT = "Your tool budget is spent. Answer now, with what you know."


@dataclass
class Job:
    name: str
    agent: Agent
    shared: tuple[str, ...]
    instruction: str
    on_item: Callable[[object], None] = lambda item: None
    on_responding: Callable[[], None] = lambda: None
    on_field: Callable[[str, str], None] = lambda name, value: None
    lookups: list[Lookup] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)


class Runner:
    def __init__(self, connection: Connection, settings: Settings, tools: Tools | None, journal: Journal) -> None:
        self._connection, self._settings, self._tools, self._journal = connection, settings, tools, journal
        self._slots = asyncio.Semaphore(settings.concurrency)
        self._opening: asyncio.Future[Provider] | None = None
        self._cached: dict[tuple[str, tuple[str, ...]], asyncio.Event] = {}
        self._prices: dict[str, Price | None] = {}
        self._jobs: list[Job] = []
        self._halted: ReviewError | None = None
        self._unknown_models: dict[str, ReviewError] = {}
        self._failures_in_a_row = 0

    @property
    def agents(self) -> tuple[AgentUsage, ...]:
        return tuple(AgentUsage(job.name, job.agent.model(self._connection), job.usage) for job in self._jobs)

    @property
    def usage(self) -> Usage:
        return sum((job.usage for job in self._jobs), Usage())

    async def prepare(self, agent: Agent, count: int) -> None:
        """Have runtimes ready for this agent. A provider that cannot open is reported by `run`."""
        with contextlib.suppress(ReviewError):
            provider = await self._provider()
            if not self._halted:
                provider.prepare(agent.model(self._connection), min(count, self._settings.concurrency))

    async def close(self) -> None:
        await uninterrupted(self._close_provider())

    async def _close_provider(self) -> None:
        if self._opening:
            with contextlib.suppress(ReviewError):
                await (await self._opening).close()

    async def run(self, job: Job, check: Callable[[Json | str], T]) -> T:
        model = job.agent.model(self._connection)
        # One agent writes a prefix to the cache, and the others wait to read it.
        cached = self._cached.get((model, job.shared))
        if cached:
            await cached.wait()
        else:
            cached = self._cached[model, job.shared] = asyncio.Event()
        try:
            async with self._slots:
                self._check_may_spend(model)
                self._jobs.append(job)
                began = time.monotonic()
                try:
                    return await self._until_sound(job, Task(model, job.shared, job.instruction), check, cached)
                finally:
                    job.usage = replace(job.usage, seconds=round(time.monotonic() - began, 3))
        except ReviewError as error:
            self._journal.tell(job.name, "failed", str(error))
            raise
        finally:
            cached.set()

    async def _until_sound(self, job: Job, task: Task, check: Callable[[Json | str], T], cached: asyncio.Event) -> T:
        try:
            return check(await self._until_answered(job, task, cached))
        except MalformedError as error:
            self._journal.tell(job.name, "malformed", f"{error}; asking again")
            task = replace(task, instruction=render("again", instruction=task.instruction, error=str(error)))
        try:
            return check(await self._until_answered(job, task, cached))
        except MalformedError as error:
            raise ReviewError(
                f"{task.model} twice gave an unusable answer: {error}. "
                "Run again, or choose a model that keeps to a JSON schema."
            ) from None

    async def _until_answered(self, job: Job, task: Task, cached: asyncio.Event) -> Json | str:
        retries = 0
        while True:
            self._check_may_spend(task.model)
            try:
                answer = await self._converse(job, task, cached)
            except ProviderError as error:
                if error.retry_after is None or retries == _RETRIES:
                    self._note_failure(error, task.model)
                    raise
                wait = max(error.retry_after, 0.5 * 2**retries)
                retries += 1
                self._show_wait(job, wait, str(error))
                await asyncio.sleep(wait)
            else:
                self._failures_in_a_row = 0
                return answer

    async def _converse(self, job: Job, task: Task, cached: asyncio.Event) -> Json | str:
        provider, journal = await self._provider(), self._journal
        record_task(journal, job.name, task)
        journal.tell(job.name, "started", task.model)
        allowance = _Allowance(job)
        stopped: ReviewError | None = None
        ended = asyncio.Event()

        async def call_tool(name: str, arguments: Json) -> str:
            nonlocal stopped
            try:
                self._check_may_spend(task.model)
                if not allowance.take() or self._tools is None:
                    journal.tell(job.name, "tool", "refused: the budget is spent")
                    return _BUDGET_SPENT
            except ReviewError as error:
                # The runtime gets no result, so it makes no further call while it is being stopped.
                if not (stopped or ended.is_set()):
                    stopped = error
                    stop.reschedule(asyncio.get_running_loop().time())
                await ended.wait()
                return _BUDGET_SPENT
            lookup = await asyncio.to_thread(self._tools.call, name, arguments)
            job.lookups.append(lookup)
            journal.tell(job.name, "tool", lookup.call, lookup.result)
            return lookup.result

        try:
            async with (
                asyncio.timeout(None) as stop,
                contextlib.aclosing(provider.run(task, call_tool)) as events,
            ):
                async for event in events:
                    if isinstance(event, protocol.Answered):
                        text = event.value if isinstance(event.value, str) else json.dumps(event.value, indent=1)
                        journal.record(job.name, "answer", mask(text.encode(errors="replace").decode()))
                        return event.value
                    self._observe(job, task, event, cached)
                    allowance.check_turns()
        except TimeoutError:
            if stopped:
                raise stopped from None
            raise
        finally:
            ended.set()
        raise ProviderError(Fault.RUNTIME, f"The {self._connection.provider} runtime ended with no answer. Run again.")

    def _observe(self, job: Job, task: Task, event: protocol.ProviderEvent, cached: asyncio.Event) -> None:
        match event:
            case protocol.Launched(command):
                self._journal.record_shared(job.name, "command", mask(command))
            case protocol.Responding():
                cached.set()
                job.on_responding()
            case protocol.Waiting(seconds, reason):
                self._show_wait(job, seconds, reason)
            case protocol.Item(value):
                job.on_item(value)
            case protocol.Field(name, value):
                job.on_field(name, value)
            case protocol.Spent(usage):
                if task.model not in self._prices:
                    self._prices[task.model] = price_of(self._connection, task.model, self._settings)
                price = self._prices[task.model]
                job.usage += replace(usage, cost_usd=price.of(usage) if price else None)

    def _show_wait(self, job: Job, seconds: float, reason: str) -> None:
        self._journal.tell(job.name, "waiting", f"{seconds:.1f} s, after: {reason}")
        self._journal.stage(f"Trying again in {seconds:.0f} s: {reason}")

    def _check_may_spend(self, model: str) -> None:
        limit = self._settings.max_cost
        if not self._halted and limit is not None and (self.usage.cost_usd or 0) >= limit:
            self._halted = CostLimitError(f"The cost limit of ${limit:g} was reached. Raise it to go on from here.")
        if error := self._halted or self._unknown_models.get(model):
            raise error

    def _note_failure(self, error: ProviderError, model: str) -> None:
        if error.fault is Fault.MODEL:
            self._unknown_models[model] = error
        elif error.fault is not Fault.OVERFLOW:
            self._failures_in_a_row += 1
            if error.fault in (Fault.AUTH, Fault.QUOTA) or self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
                self._halted = error

    async def _provider(self) -> Provider:
        if self._opening is None:
            opening = asyncio.to_thread(lambda: open_provider(self._connection, self._settings, persona()))
            self._opening = asyncio.ensure_future(opening)
        return await asyncio.shield(self._opening)


class CostLimitError(ReviewError):
    pass


class _Allowance:
    """One conversation's tool budget. It counts calls, not turns."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._left = job.agent.budget
        self._first_turn = job.usage.calls
        self._told_in_turn: int | None = None

    def check_turns(self) -> None:
        """A runtime answers a call to an unknown tool by itself, so such turns never reach `take`."""
        if self._job.usage.calls - self._first_turn > self._job.agent.budget + _SPARE_TURNS:
            raise ReviewError(_STOPPED)

    def take(self) -> bool:
        self._left -= 1
        if self._left >= 0:
            return True
        turn = self._job.usage.calls
        if self._told_in_turn is None:
            self._told_in_turn = turn
        # A turn's usage may be reported before or after its calls, so one more turn is not yet defiance.
        if turn > self._told_in_turn + 1 or -self._left > _MOST_REFUSED_CALLS:
            raise ReviewError(_STOPPED)
        return False


def record_task(journal: Journal, name: str, task: Task) -> None:
    shape = persona()
    tools = {tool.name: {"description": tool.description, "parameters": tool.parameters} for tool in shape.tools}
    journal.record_shared(name, "system prompt", shape.system)
    journal.record_shared(name, "tools and answer schema", json.dumps({"tools": tools, "answer": shape.schema}))
    for block in task.shared:
        journal.record_shared(name, "shared prompt", block)
    journal.record(name, "instruction", task.instruction)
