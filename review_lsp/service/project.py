"""One work tree and its stored findings. Every method blocks."""

import contextlib
import json
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from review_lsp.core.board import Board
from review_lsp.core.errors import UsageError
from review_lsp.core.findings import Dismissal, Finding
from review_lsp.core.locate import Version
from review_lsp.core.runs import Run, Scope
from review_lsp.core.text import Lines, decode, one_line, shorten, split_lines
from review_lsp.core.tracker import Tracker
from review_lsp.git.checkout import sweep
from review_lsp.git.objects import MOST_FILE_BYTES
from review_lsp.git.repository import Repository
from review_lsp.store import Shown, Store, StoreError
from review_lsp.system.scratch import sweep_scratch

if TYPE_CHECKING:
    from review_lsp.config import Settings

Read = Callable[[str], Lines | None]

_STATE = "review-lsp"
# Left in a request's checkout, so that an editor opened there shows its findings and shares dismissals.
_REQUEST_MARK = "review-lsp-request.json"
_MOST_RENAME_CANDIDATES = 500


@dataclass(frozen=True)
class Result:
    """A run that has just ended."""

    run: Run
    versions: list[Version]
    saved: bool = True


@dataclass(frozen=True)
class Project:
    repository: Repository
    store: Store
    request: Scope | None = None  # set for the checkout of a pull request

    @classmethod
    def containing(cls, path: Path) -> "Project":
        repository = Repository.containing(path)
        with contextlib.suppress(OSError, ValueError):
            mark = json.loads((repository.git_dir / _REQUEST_MARK).read_bytes())
            return cls(
                repository,
                Store(Path(mark["store"])),
                Scope("pr", mark["ref"], tuple(mark["paths"]), mark["diff_only"]),
            )
        return cls(repository, Store(repository.git_dir / _STATE))

    @classmethod
    def of_request(cls, checkout: Repository, scope: Scope, owner: "Project | None") -> "Project":
        folder = owner.store.path.parent if owner else checkout.git_dir / _STATE
        mark = {"store": str(folder), "ref": scope.ref, "paths": scope.paths, "diff_only": scope.diff_only}
        (checkout.git_dir / _REQUEST_MARK).write_text(json.dumps(mark), encoding="utf-8")
        return cls(checkout, Store(folder), scope)

    def sweep(self) -> None:
        """Remove what a killed process left behind."""
        sweep_scratch()
        sweep(self.repository)

    @property
    def root(self) -> Path:
        return self.repository.root

    def relative(self, path: Path) -> str:
        """From the root, where "" is the root itself."""
        real = path.parent.resolve() / path.name if path.is_symlink() and not path.is_dir() else path.resolve()
        if not real.is_relative_to(self.root):
            raise UsageError(f"{path} is outside the repository {self.root}.")
        return "/".join(real.relative_to(self.root).parts)

    def text(self, file: str) -> str | None:
        path = self.root / file
        try:
            readable = not path.is_symlink() and path.is_file() and path.stat().st_size <= MOST_FILE_BYTES
            return decode(path.read_bytes()) if readable else None
        except OSError:
            return None

    def lines(self, file: str) -> Lines | None:
        text = self.text(file)
        return None if text is None else split_lines(text)

    def own_settings(self) -> bytes | None:
        from review_lsp.config import REPOSITORY_FILE

        path = self.root / REPOSITORY_FILE
        return path.read_bytes() if path.is_file() and not path.is_symlink() else None

    def board(self, settings: "Settings", latest: Result | None = None, read: Read | None = None) -> Board:
        """`read` gives a file's present lines, where they may differ from those on disk."""
        try:
            shown = self.store.shown(self.request)
        except StoreError:
            if latest is None:
                raise
            shown = Shown([], {}, [])
        runs = shown.runs
        if latest:
            earlier = [run for run in runs if run.scope != latest.run.scope] if latest.run.broke_off else []
            runs = [latest.run, *earlier]
        board = Board(
            runs[0] if runs else None,
            Tracker({version.name: version for version in latest.versions} if latest else {}, read or self.lines),
            {finding.id: finding for run in reversed(runs) for finding in run.findings},
            {finding.id: finding for run in reversed(runs) for finding in run.dormant},
            shown.dismissals,
            lowest_priority=settings.lowest_priority,
            show_uncertain=settings.show_uncertain,
        )
        for answer in shown.answers:
            if answer.finding_id in board.findings:
                board.answers.setdefault(answer.finding_id, []).append(answer)
        if wanted := {span.version for span in board.spans()} - board.tracker.versions.keys():
            board.tracker.versions |= self.store.versions(wanted)
        if lost := board.tracker.missing(span for finding in board.findings.values() for span in finding.spans):
            board.tracker.follow_renames(lost, self.added_since(runs[0].head, [span.file for span in lost]))
        return board

    def added_since(self, commit: str, lost: list[str]) -> list[str]:
        """Where lost files may have gone, those that kept their name first."""
        names = {os.path.splitext(os.path.basename(file))[0] for file in lost}
        added = self.repository.open().added_since(commit)
        added.sort(key=lambda file: os.path.splitext(os.path.basename(file))[0] not in names)
        return added[:_MOST_RENAME_CANDIDATES]

    def finding(self, name: str) -> Finding:
        """By its id, or by a start that no other id shares."""
        dismissed = (dismissal.finding for dismissal in self.store.dismissals())
        known = {finding.id: finding for finding in (*dismissed, *self.store.known_findings())}
        found = [finding for each, finding in known.items() if name and each.startswith(name.lower())]
        if len(found) != 1:
            fault = "Several findings start with" if found else "No finding has"
            raise UsageError(f"{fault} the id `{name}`. `review-lsp findings` lists them.")
        return found[0]

    def dismiss(self, finding: Finding, reason: str, versions: list[Version] | None = None) -> Dismissal:
        """`versions` are for a finding whose run has not been saved yet."""
        from review_lsp.review.secrets import mask

        dismissal = Dismissal(finding, shorten(one_line(mask(reason)), 500))
        self.store.dismiss(dismissal, versions or [])
        return dismissal

    def restore(self, finding: Finding) -> None:
        if all(dismissal.finding.id != finding.id for dismissal in self.store.dismissals()):
            raise UsageError(f"Finding {finding.id} is not dismissed.")
        self.store.restore(finding.id)


def with_notes(run: Run, *notes: str) -> Run:
    return replace(run, notes=(*run.notes, *notes))
