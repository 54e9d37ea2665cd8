"""Every scope as a pair of trees. A changed submodule is a nested pair, grafted under its path."""

import contextlib
import os
import re
from collections.abc import Iterator

from review_lsp.core.errors import UsageError
from review_lsp.core.runs import Scope
from review_lsp.git.bases import merge_base, named_commit
from review_lsp.git.command import GitError
from review_lsp.git.objects import FOLDER, SUBMODULE, Entry, Objects, UnreadableError
from review_lsp.git.repository import Repository, Session
from review_lsp.git.snapshot import Snapshot
from review_lsp.git.worktree import Overlay, capture
from review_lsp.system.scratch import make_scratch, remove_scratch

_SUBMODULE_PATH = re.compile(rb'^\s*path\s*=\s*"?(.+?)"?\s*$', re.MULTILINE)

# The old side is a commit, the empty tree (None) or "HEAD"; the new one a commit, the files or the index (None).
_Old = str | None
_New = str | Overlay | None


@contextlib.contextmanager
def open_snapshot(
    session: Session, scope: Scope, overlay: Overlay, commits: tuple[str, str] | None = None
) -> Iterator[Snapshot]:
    """`commits` are the base and head of a pull request. A base scope must name its ref."""
    scratch = make_scratch()
    try:
        with contextlib.closing(Objects(session, scratch)) as objects:
            own_work = scope.kind in ("worktree", "staged")
            snapshot = Snapshot(objects, scratch, {}, "new" if own_work else "old", diff_only=scope.diff_only)
            old: _Old = "HEAD"
            new: _New = None if scope.kind == "staged" else overlay
            if commits:
                old, new = commits
            elif scope.kind == "base":
                old = merge_base(session, scope.ref or "")
                snapshot.intent = session.messages(f"{old}..HEAD")
            elif scope.kind == "commit":
                new = named_commit(session, scope.ref or "HEAD")
                old = _first_parent(session, objects, new)
                snapshot.intent = session.messages(new, most=1)
            snapshot.trees["old"], snapshot.trees["new"] = _pair(snapshot, session, "", old, new)
            yield snapshot
    finally:
        remove_scratch(scratch)


def _first_parent(session: Session, objects: Objects, commit: str) -> str | None:
    parent = next(iter(objects.parents_of(commit)), None)
    if parent and not session.commit(parent):
        raise UsageError("This shallow clone lacks the commit's parent. Run `git fetch --deepen=1`.")
    return parent


def _pair(snapshot: Snapshot, session: Session, prefix: str, old: _Old, new: _New) -> tuple[str, str]:
    objects = snapshot.objects
    snapshot.partial |= session.is_partial
    head: str | None
    if isinstance(new, str):
        head, new_tree = new, objects.tree_of(new)
    else:
        captured = capture(session, objects, new)
        head, new_tree = captured.head, captured.tree
        snapshot.left_out |= {prefix + path: reason for path, reason in captured.left_out.items()}
    if not prefix:
        snapshot.head = head or ""
    if old := head if old == "HEAD" else old:
        snapshot.bases[prefix] = old
    old_tree = objects.tree_of(old)

    for path in _submodule_paths(objects, new_tree):
        was, now = objects.find(old_tree, path), objects.find(new_tree, path)
        if not (was and now and was.mode == now.mode == SUBMODULE):
            continue
        inner_new = new.below(path) if isinstance(new, Overlay) else now.id
        if inner_new == was.id or not (inner := _open_submodule(session, path)):
            continue
        if not (inner.commit(was.id) and (isinstance(inner_new, Overlay) or inner.commit(inner_new))):
            snapshot.left_out[prefix + path] = "a submodule that lacks its recorded commit; update it"
            continue
        objects.borrow(inner.repository.objects)
        inner_old_tree, inner_new_tree = _pair(snapshot, inner, f"{prefix}{path}/", was.id, inner_new)
        if inner_old_tree != inner_new_tree:
            old_tree = objects.edit(old_tree, {path: Entry(FOLDER, inner_old_tree)})
            new_tree = objects.edit(new_tree, {path: Entry(FOLDER, inner_new_tree)})
    return old_tree, new_tree


def _submodule_paths(objects: Objects, tree: str) -> list[str]:
    listing = objects.find(tree, ".gitmodules")
    try:
        text = objects.blob(listing.id) if listing and listing.is_file else b""
    except UnreadableError:
        return []
    return [os.fsdecode(path).rstrip("/") for path in _SUBMODULE_PATH.findall(text)]


def _open_submodule(session: Session, path: str) -> Session | None:
    root = session.repository.root / path
    if root.resolve() != root or not (root / ".git").exists():
        return None
    try:
        repository = Repository.at(root)
    except GitError:
        return None
    return repository.open(session.git.processes) if repository.hash_name == session.repository.hash_name else None
