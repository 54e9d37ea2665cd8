"""What a review was asked, and what came of it."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from review_lsp.core.findings import Finding
from review_lsp.core.usage import Usage

ScopeKind = Literal["worktree", "staged", "base", "commit", "pr"]


@dataclass(frozen=True, slots=True)
class Scope:
    kind: ScopeKind = "worktree"
    ref: str | None = None  # the base, the commit, or the request's number or URL
    paths: tuple[str, ...] = ()  # from the root; empty for the whole change
    diff_only: bool = False

    @property
    def is_live(self) -> bool:
        """Whether the new side is the user's files as they are."""
        return self.kind in ("worktree", "base")

    def covers(self, path: str) -> bool:
        return not self.paths or any(path == given or path.startswith(given + "/") for given in self.paths)

    def __str__(self) -> str:
        label = {
            "worktree": "working tree",
            "staged": "staged changes",
            "base": f"branch against {self.ref or 'its base'}",
            "commit": f"commit {self.ref}",
            "pr": f"request {self.ref}",
        }[self.kind]
        return f"{label} in {', '.join(self.paths)}" if self.paths else label


class Outcome(StrEnum):
    COMPLETE = "complete"
    PARTIAL = "partial"
    FAILED = "failed"
    CANCELLED = "cancelled"


class FileStatus(StrEnum):
    REVIEWED = "reviewed"
    SKIPPED = "skipped"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class FileReport:
    path: str
    status: FileStatus
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class AgentUsage:
    agent: str
    model: str
    usage: Usage


@dataclass(frozen=True, slots=True)
class Run:
    scope: Scope
    outcome: Outcome
    problems: tuple[str, ...] = ()  # why the outcome is not complete
    notes: tuple[str, ...] = ()  # what else the user should know
    provider: str = ""
    model: str | None = None  # None: no model looked
    credential: str | None = None
    depth: str = ""
    files: tuple[FileReport, ...] = ()
    findings: tuple[Finding, ...] = ()  # dismissed and uncertain ones too
    dormant: tuple[Finding, ...] = ()  # their code is gone; they show again if it returns
    new: tuple[str, ...] = ()  # ids
    fixed: tuple[Finding, ...] = ()
    usage: Usage = field(default_factory=Usage)
    agents: tuple[AgentUsage, ...] = ()
    key: str = ""  # equal keys mean that a review would have the same inputs
    head: str = ""  # the commit that was checked out
    blobs: dict[str, str] = field(default_factory=dict)  # of the reviewed files

    @property
    def nothing_changed(self) -> bool:
        return self.outcome is Outcome.COMPLETE and not self.files

    @property
    def broke_off(self) -> bool:
        return self.outcome in (Outcome.FAILED, Outcome.CANCELLED)
