"""Asking a read-only agent about one finding."""

import asyncio
from dataclasses import replace

from review_lsp.config import Settings
from review_lsp.core.errors import ReviewError, UsageError
from review_lsp.core.findings import Answer
from review_lsp.core.locate import Version
from review_lsp.core.runs import Scope
from review_lsp.core.tracker import Placed
from review_lsp.core.usage import Usage
from review_lsp.git.snapshot import Snapshot
from review_lsp.providers.prices import context_of
from review_lsp.providers.protocol import Connection
from review_lsp.review.agents import ANSWERER, PROBE
from review_lsp.review.answers import Reply, parse_prose
from review_lsp.review.briefs import described
from review_lsp.review.journal import Journal
from review_lsp.review.material import gather
from review_lsp.review.prompting import render
from review_lsp.review.runner import Job, Runner
from review_lsp.review.secrets import mask
from review_lsp.review.shards import Room, Sharder
from review_lsp.review.stages import cited
from review_lsp.review.tools import Tools


async def answer_question(
    question: str,
    placed: Placed,
    earlier: list[Answer],
    snapshot: Snapshot,
    connection: Connection,
    settings: Settings,
    journal: Journal,
) -> tuple[Answer, list[Version], Usage]:
    """`placed` is the finding's place in the snapshot."""
    question = mask(question)
    material = await asyncio.to_thread(gather, snapshot, Scope(), settings.skip, [placed.file])
    if reason := material.view.why_hidden(placed.file):
        raise UsageError(f"No model may read {placed.file}: {reason}.")
    room = Room(context_of(connection, connection.model, settings))
    sharder = Sharder(material, room, focus="", intent="")
    finding = placed.finding
    finding = replace(finding, span=replace(finding.span, file=placed.file, line=placed.line, end_line=placed.end_line))
    brief = render(
        ANSWERER.prompt,
        budget=ANSWERER.budget,
        finding=f"{described(finding, material.view)}\nThe validator's reasoning: {finding.reasoning or 'none'}",
        earlier="\n".join(f"Question: {each.question}\nAnswer: {each.text}" for each in earlier[-5:]),
        question=question,
    )
    prefix = await asyncio.to_thread(sharder.prefix, sharder.around(placed.file, placed.line))
    runner = Runner(connection, settings, Tools(material, room.tool_output), journal)
    reply = await _one_job(runner, Job(ANSWERER.name, ANSWERER, (prefix,) if prefix else (), brief), settings)
    evidence = cited(material, reply)
    versions = [material.view.version(span.file, with_copy=False) for span in evidence]
    return Answer(finding.id, question, reply.reasoning or "", evidence), versions, runner.usage


async def probe(connection: Connection, settings: Settings, journal: Journal) -> Usage:
    """One tiny request, which proves the credential, the model and its structured answers."""
    runner = Runner(connection, settings, None, journal)
    await _one_job(runner, Job(PROBE.name, PROBE, (), render(PROBE.prompt)), settings)
    return runner.usage


async def _one_job(runner: Runner, job: Job, settings: Settings) -> Reply:
    try:
        async with asyncio.timeout(settings.deadline_seconds):
            return await runner.run(job, parse_prose)
    except TimeoutError:
        raise ReviewError(f"The deadline of {settings.deadline_seconds:g} s passed. Ask again.") from None
    finally:
        await runner.close()
