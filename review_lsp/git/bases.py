"""Which branch the work is based on."""

from review_lsp.core.errors import UsageError
from review_lsp.git.repository import Session

_USUAL = ("main", "master", "develop", "development", "dev", "trunk")
_DEEPEN = "Run `git fetch --unshallow`, or in CI check out with `fetch-depth: 0` (GitLab: `GIT_DEPTH: 0`)."


def named_commit(session: Session, name: str) -> str:
    # A CI checkout has the target branch only under its remote's name.
    if commit := session.commit(name) or session.commit(f"refs/remotes/origin/{name}"):
        return commit
    remedy = _DEEPEN if session.is_shallow else "Check its spelling, or fetch it."
    raise UsageError(f"git knows no commit or branch `{name}`. {remedy}")


def merge_base(session: Session, name: str) -> str:
    commit = named_commit(session, name)
    if not session.commit("HEAD"):
        raise UsageError("This branch has no commit yet, so it has no base. Review the working tree.")
    if found := session.git.text("merge-base", commit, "HEAD", ok=(0, 1)):
        return found
    if session.is_shallow:
        raise UsageError(f"This shallow clone has no merge base with `{name}`. {_DEEPEN}")
    raise UsageError(f"`{name}` and HEAD share no history. Name another base.")


def possible_bases(session: Session, configured: str | None = None, trusted: bool = True) -> list[str]:
    """The branches that could be the base, best first. More than one means that the user must choose."""
    if configured and trusted:
        return [configured]
    listing = session.git.text(
        "for-each-ref",
        "--format=%(refname) %(symref) %(HEAD)",
        "--sort=-committerdate",
        "refs/heads",
        "refs/remotes",
    )
    rows = [row.split(" ", 2) for row in listing.splitlines()]
    current = next((_branch(ref) for ref, _, mark in rows if mark == "*"), None)
    # A remote's branch stands for the local one of its name, which may be behind.
    refs = sorted((ref for ref, target, mark in rows if not target and mark != "*"), key=_preference)
    branches = {_branch(ref): _short(ref) for ref in reversed(refs)}
    # The repository's own file may be part of the change, so it cannot name a base that hides the change.
    named = branches.get(configured or "") or (configured if configured in set(map(_short, refs)) else None)
    if named and merge_base(session, named) != session.commit("HEAD") and named.rpartition("/")[2] != current:
        return [named]
    if defaults := sorted((target for _, target, _ in rows if target), key=_preference):
        return [_short(defaults[0])]
    usual = dict.fromkeys((session.config.get("init.defaultbranch", ""), *_USUAL))
    names = [branches[name] for name in usual if name in branches]
    names = names or [name for branch, name in reversed(branches.items()) if branch != current][:8]
    forks = {session.git.text("merge-base", "--end-of-options", name, "HEAD", ok=(0, 1, 128)) for name in names}
    return names[:1] if len(forks) == 1 else names


def unpushed_base(session: Session) -> str | None:
    """The upstream branch, if HEAD has commits that it lacks."""
    upstream = session.git.text("rev-parse", "--abbrev-ref", "--verify", "--quiet", "@{upstream}", ok=(0, 1, 128))
    return upstream if upstream and session.git.text("rev-list", "-1", "@{upstream}..HEAD", "--") else None


def _short(ref: str) -> str:
    return ref.split("/", 2)[2]


def _branch(ref: str) -> str:
    return _short(ref).partition("/")[2] if ref.startswith("refs/remotes/") else _short(ref)


def _preference(ref: str) -> int:
    places = ("refs/remotes/upstream/", "refs/remotes/origin/", "refs/heads/")
    return next((rank for rank, place in enumerate(places) if ref.startswith(place)), len(places))
