"""What there is to review: each changed file as a diff, or skipped or failed with its reason."""

import os
from dataclasses import dataclass, field

from review_lsp.core.runs import FileReport, FileStatus, Scope
from review_lsp.git.objects import MissingError, UnreadableError
from review_lsp.git.repository import is_nameable
from review_lsp.git.snapshot import Change, Snapshot
from review_lsp.git.worktree import refuse_if_too_many
from review_lsp.review.diff import FileDiff, diffable
from review_lsp.review.names import is_test
from review_lsp.review.rules import Rule, load_rules
from review_lsp.review.secrets import why_secret
from review_lsp.review.skips import skip_reasons
from review_lsp.review.view import Text, View

MOST_CHANGE_BYTES = 256 * 2**20


@dataclass
class Material:
    view: View
    rules: list[Rule] = field(default_factory=list)
    diffs: dict[str, FileDiff] = field(default_factory=dict)
    withheld: list[FileDiff] = field(default_factory=list)  # for the checks alone
    excluded: dict[str, str] = field(default_factory=dict)  # by a skip rule, with its reason
    unreviewed: dict[str, FileReport] = field(default_factory=dict)

    def rules_for(self, paths: list[str]) -> list[Rule]:
        return [rule for rule in self.rules if any(map(rule.governs, paths))]

    def leave(self, path: str, reason: str, status: FileStatus = FileStatus.SKIPPED) -> None:
        shown = os.fsencode(path).decode(errors="replace")
        self.unreviewed[path] = FileReport(shown, status, reason)


def gather(snapshot: Snapshot, scope: Scope, skip: tuple[str, ...], also_ruled: list[str]) -> Material:
    """`also_ruled` are unchanged files whose rules are needed too, as they have open findings."""
    material = Material(View(snapshot))
    for path, reason in snapshot.left_out.items():
        if scope.covers(path):
            material.leave(path, reason)
    changes = [
        change
        for change in snapshot.changes
        if (scope.covers(change.path) or scope.covers(change.old_path)) and change.path not in snapshot.left_out
    ]
    paths = [change.path for change in changes]
    refuse_if_too_many(paths)
    material.rules = load_rules(material.view, paths + also_ruled)
    skipped = material.excluded = skip_reasons(snapshot, [*paths, *also_ruled, *snapshot.missing], material.rules, skip)
    for path in filter(scope.covers, snapshot.missing):
        status = FileStatus.SKIPPED if path in skipped else FileStatus.FAILED
        material.leave(path, skipped.get(path) or snapshot.missing[path], status)

    texts, size = [], 0
    for change in changes:
        try:
            if change.path in skipped:
                raise UnreadableError(skipped[change.path])
            if size > MOST_CHANGE_BYTES:
                raise MissingError(f"the changed files together pass {MOST_CHANGE_BYTES // 2**20} MB")
            old, new = _both_sides(material.view, change)
        except UnreadableError as error:
            failed = isinstance(error, MissingError)
            material.leave(change.path, str(error), FileStatus.FAILED if failed else FileStatus.SKIPPED)
        else:
            texts.append((change, old, new, diffable(old, new)))
            size += sum(map(len, texts[-1][3]))

    for (change, old, new, _), hunks in zip(texts, snapshot.hunks([each[3] for each in texts]), strict=True):
        diff = FileDiff(change, old, new, hunks, not (snapshot.diff_only or is_test(change.path)))
        if secret := why_secret(change.path) or why_secret(change.old_path):
            material.withheld.append(diff)
            material.leave(change.path, secret)
        elif hunks or change.old_path != change.path:  # a rename alone can break an import
            material.diffs[change.path] = diff
        else:
            material.leave(change.path, _why_no_lines(change))
    return material


def _both_sides(view: View, change: Change) -> tuple[Text, Text]:
    if not (is_nameable(change.path) and is_nameable(change.old_path)):
        raise UnreadableError("its name is not UTF-8")
    new = view.even_if_hidden(change.path) if change.new else Text(change.path, [])
    try:
        old = view.even_if_hidden(change.old_path, "old") if change.old else Text(change.old_path, [])
    except UnreadableError as error:
        if isinstance(error, MissingError) or not change.new:
            raise
        old = Text(change.old_path, [])  # it has become text, so all of it is new
    return old, new


def _why_no_lines(change: Change) -> str:
    if not (change.old and change.new):
        return "an empty file"
    return (
        "only its mode changed" if change.old.id == change.new.id else "only its line ends or byte order mark changed"
    )
