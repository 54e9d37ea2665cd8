"""Reviewing one case, and reading from the same run what it would have shown with validation off.

Reviews run in this process, through the service that the command uses, so that dozens can wait on a model at once.
"""

import asyncio
import contextlib
import json
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

from benchmarks.quality.sets import Case, Label
from review_lsp.config import Configuration, Layer
from review_lsp.core.events import nobody
from review_lsp.core.findings import CHECKS, Finding, Verification
from review_lsp.core.log import Entry
from review_lsp.core.runs import Run, Scope
from review_lsp.core.usage import Usage
from review_lsp.report.log import render_log
from review_lsp.review.agents import VALIDATORS
from review_lsp.review.anchor import anchor
from review_lsp.review.answers import STREAMED, Candidate, MalformedError, parse_candidate
from review_lsp.review.material import gather
from review_lsp.service import reviewing
from review_lsp.service.project import Project
from review_lsp.service.snapshots import snapshot_of

ON, OFF = "on", "off"


@dataclass(frozen=True)
class Comment:
    file: str
    line: int
    end_line: int
    severity: str
    title: str
    description: str
    verdict: str = ""
    reasoning: str = ""  # the validator's

    @property
    def text(self) -> str:
        return f"{self.title}\n{self.description}"


@dataclass
class Review:
    case: str
    kind: str
    depth: str
    model: str
    labels: list[Label]
    problems: list[str]  # why it is not complete
    # Both by whether validation is on or off. A depth with no validators has only off.
    comments: dict[str, list[Comment]]
    usage: dict[str, Usage]
    unanchored: list[str] = field(default_factory=list)


async def review(case: Case, depth: str, layers: tuple[Layer, ...], log_file: Path) -> Review:
    layers = (*layers, Layer("--depth", {"depth": depth}))
    with tempfile.TemporaryDirectory(prefix="quality-") as scratch:
        project = Project.containing(await asyncio.to_thread(case.check_out, Path(scratch) / "r"))
        run = (await reviewing.review(project, reviewing.Order(overrides=layers), lambda event: None, nobody)).run
        if asyncio.current_task().cancelling():  # the service turns that into an outcome
            raise asyncio.CancelledError
        log = project.store.log()
        await asyncio.to_thread(log_file.write_text, render_log(log), "utf-8")
        published = [_comment(each) for each in run.findings if each.verification is not Verification.UNCERTAIN]
        comments, usage = {OFF: published}, {OFF: run.usage}
        if validator := VALIDATORS[depth]:
            checked = [_comment(each) for each in run.findings if each.source == CHECKS]
            comments = {ON: published, OFF: checked + await _candidates(project, layers, log)}
            finding = (each.usage for each in run.agents if not each.agent.startswith(validator.name))
            usage = {ON: run.usage, OFF: sum(finding, Usage())}
    unanchored = [entry.text for entry in log if entry.kind == "dropped"]
    return Review(
        case.name, case.kind, depth, run.model or "", case.labels, _problems(run), comments, usage, unanchored
    )


def _problems(run: Run) -> list[str]:
    if run.outcome != "complete":
        return list(run.problems) or [run.outcome]
    return [] if run.usage.calls else ["No model looked at the change."]


def _comment(finding: Finding) -> Comment:
    span = finding.span
    told = (finding.severity, finding.title, finding.description, finding.verification, finding.reasoning)
    return Comment(span.file, span.line, span.end_line, *map(str, told))


async def _candidates(project: Project, layers: tuple[Layer, ...], log: list[Entry]) -> list[Comment]:
    """The candidates that went to a validator, in the finder's words, where the anchor put them."""
    admitted = {(entry.agent, entry.text) for entry in log if entry.kind == "candidate"}
    comments = []
    async with snapshot_of(project, Scope(), {}, Configuration.load(*layers), nobody) as (scope, snapshot):
        material = await asyncio.to_thread(gather, snapshot, scope, (), [])
        for entry in log:
            for each in _written(entry):
                key = (entry.agent, f"{each.title} ({each.file}:{each.line})")
                if key in admitted and (place := anchor(material, each.file, each.line, each.quote)):
                    admitted.remove(key)
                    told = (each.priority, bool(each.pre_existing), each.confidence, each.title, each.description)
                    comments.append(_judged(_comment(Finding("", place.span, *told, entry.agent)), log))
    return comments


def _written(entry: Entry) -> list[Candidate]:
    candidates = []
    if entry.kind == "answer":
        with contextlib.suppress(ValueError, AttributeError, TypeError):  # the answer may be anything
            for item in json.loads(entry.text).get(STREAMED):
                with contextlib.suppress(MalformedError):
                    candidates.append(parse_candidate(item))
    return candidates


def _judged(comment: Comment, log: list[Entry]) -> Comment:
    for entry in log:
        if entry.kind.startswith(("confirmed", "refuted", "uncertain")) and entry.text.startswith(f"{comment.title}: "):
            return replace(comment, verdict=entry.kind, reasoning=entry.text.removeprefix(f"{comment.title}: "))
    return comment
