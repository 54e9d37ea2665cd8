"""Finished work: the cache, the carry-forward and the resume in one. Failures never get here."""

import contextlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from review_lsp.core.findings import Finding
from review_lsp.core.text import digest
from review_lsp.core.tools import Json
from review_lsp.providers.protocol import Connection
from review_lsp.review.agents import Agent
from review_lsp.review.answers import Candidate, Reply
from review_lsp.review.material import Material
from review_lsp.review.names import enclosing_definition
from review_lsp.review.prompting import prompts_digest
from review_lsp.review.tools import Lookup, Tools
from review_lsp.review.view import inside
from review_lsp.store import Store, StoreError

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Pass:
    """One finder's reading of one file."""

    candidates: tuple[Candidate, ...]


@dataclass(frozen=True, slots=True)
class Judgement:
    """A validator's reply, with hashes of everything that it rests on."""

    reply: Reply
    accepted_fix: str
    blobs: dict[str, str]
    old_blob: str
    lookups: tuple[tuple[str, Json, str], ...]
    trees: str  # with these, every look-up is known to answer the same


class Memory:
    def __init__(self, store: Store, material: Material, connection: Connection, setup: str, fresh: bool) -> None:
        """`setup` is whatever else shapes an answer, such as the endpoint and the focus."""
        self._store, self._material, self._connection = store, material, connection
        self._setup, self._fresh = setup, fresh
        self._view = material.view
        self._trees = digest(self._view.snapshot.trees, sorted(self._view.snapshot.left_out))
        self._recalled: set[str] = set()

    def key(self, agent: Agent, path: str, *subject: object) -> str:
        rules = [(rule.folder, rule.text) for rule in self._material.rules_for([path])]
        model = self._connection.provider, agent.model(self._connection)
        return digest(agent, prompts_digest(*agent.prompts), model, self._setup, rules, path, *subject)

    def recall(self, kind: type[T], keys: Iterable[str]) -> dict[str, T]:
        try:
            found = {} if self._fresh else self._store.work(kind, keys)
        except StoreError:  # the run says so when it cannot be saved
            return {}
        self._recalled.update(found)
        return found

    def keep(self, work: Mapping[str, object], used: bool = False) -> None:
        """With `used`, what was recalled counts as new when the store is pruned."""
        with contextlib.suppress(StoreError):
            self._store.save_work(work, tuple(self._recalled) if used else ())

    def judgement_key(self, agent: Agent, finding: Finding) -> str:
        span = finding.span
        return self.key(agent, span.file, self._view.blob(span.file), span.line, span.quote, finding.title)

    def judgement(self, finding: Finding, reply: Reply, lookups: Iterable[Lookup]) -> Judgement:
        cited = {inside(citation.file) for citation in reply.evidence or ()} | self._users(finding)
        return Judgement(
            reply,
            digest(finding.fix) if reply.fix_ok is not False else "",
            {path: self._view.blob(path) for path in cited},
            self._view.blob(finding.span.file, "old"),
            tuple((lookup.tool, lookup.arguments, digest(lookup.result)) for lookup in lookups if lookup.arguments),
            self._trees,
        )

    def still_holds(self, judgement: Judgement, finding: Finding, tools: Tools) -> bool:
        if judgement.trees == self._trees:
            return True
        # "This change did not cause it" may be untrue against another base.
        if judgement.reply.verdict == "refuted" and judgement.old_blob != self._view.blob(finding.span.file, "old"):
            return False
        return (
            all(self._view.blob(path) == blob for path, blob in judgement.blobs.items())
            and self._users(finding) <= judgement.blobs.keys()
            and all(digest(tools.call(tool, given).result) == was for tool, given, was in judgement.lookups)
        )

    def _users(self, finding: Finding) -> set[str]:
        """Changed files that name the finding's function: a validator sees those without looking them up."""
        holder = enclosing_definition(self._view.text_or_empty(finding.span.file).raw, finding.span.line)
        if holder is None:
            return set()
        name = re.compile(rf"\b{re.escape(holder[0])}\b")
        return {
            path
            for path, diff in self._material.diffs.items()
            if any(holder[0] in line and name.search(line) for line in diff.new.raw)
        }
