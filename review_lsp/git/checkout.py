"""A request's commits on disk, in a temporary folder. Nothing in them runs, and no ref of the user's moves."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from review_lsp.core.errors import ReviewError
from review_lsp.git.command import Git, GitError, Processes, split_fields
from review_lsp.git.repository import Repository, Session
from review_lsp.system.programs import find_program
from review_lsp.system.scratch import make_scratch, remove_scratch

# Git names a worktree's entry after its folder, and adds digits if that name is taken.
_ENTRY = re.compile(r"(review-lsp-(\d+)-checkout)\d*")
_CONNECTION_KEYS = ("http.", "credential.", "url.", "protocol.", "ssh.", "core.sshcommand", "safe.directory")
_FETCH = (
    *("fetch", "--quiet", "--no-tags", "--no-prune", "--refmap=", "--no-write-fetch-head"),
    *("--no-recurse-submodules", "--no-auto-gc", "--no-write-commit-graph"),
)

_Settings = Sequence[tuple[str, str]]
Files = Mapping[str, tuple[str, bytes]]  # the mode and content of each path


@dataclass(frozen=True)
class Remote:
    name: str
    urls: tuple[str, ...]  # as written, then as `insteadOf` rewrites it
    chosen: str | None  # what `gh repo set-default` or glab recorded: "base", or another repository's path


@dataclass(frozen=True)
class Source:
    """Where the commits can be had."""

    url: str
    ssh_url: str
    site: str  # the only one that `helper` is asked about
    helper: str  # a git credential helper
    variables: Mapping[str, str]  # for the helper
    remote: Remote | None  # the user's own name for the repository


def remotes_of(session: Session) -> list[Remote]:
    config = session.config
    rows = re.findall(r"^(.+)\t(.+) \(fetch\)", session.git.text("remote", "--verbose"), re.MULTILINE)
    return [
        Remote(
            name,
            tuple(dict.fromkeys((config.get(f"remote.{name}.url", url), url))),
            _chosen(config, name),
        )
        for name, url in rows
    ]


@contextlib.contextmanager
def check_out(
    source: Source, base: str, head: str, local: Session | None, processes: Processes
) -> Iterator[Repository]:
    """A worktree of `local` if the source is one of its remotes, and otherwise a clone of just the two commits."""
    with contextlib.ExitStack() as stack:
        root = stack.enter_context(_folder())
        # Fetching into a shallow clone would either move its boundary or download the whole history.
        if local and source.remote and not local.is_shallow:
            git, settings = _fetch(local, [], source, source.remote.name, [base, head])
            stack.callback(_forget_worktree, local.repository, root)
            whole = ("-c", "core.sparseCheckout=false", "-c", "worktree.useRelativePaths=false")
            _adding(git, whole).run("worktree", "add", "--quiet", "--no-checkout", "--detach", "--", str(root), head)
            session = Repository.at(root).open(processes)
        else:
            session = _create(root, "sha1" if len(head) == 40 else "sha256", processes)
            _, settings = _fetch(*_connected_like(session, local), source, None, [base, head], "--depth=1")
            session.git.run("update-ref", "--no-deref", "HEAD", head)
        if session.is_partial:  # counting lines downloads both sides at once, while the credentials are at hand
            online = _online(session, settings, source)
            online.run("diff-tree", "-r", "--numstat", "--find-renames", base, head, "--")
            _write_files(online)
        else:
            _write_files(session.git)
        yield session.repository


@contextlib.contextmanager
def made_of(old: Files, new: Files, processes: Processes) -> Iterator[tuple[Repository, str, str]]:
    """A repository of two commits with just these files, and the ids of the two."""
    with _folder() as root:
        session = _create(root, "sha1", processes)
        session.git.run("fast-import", "--quiet", stdin=b"".join([*_commit(old), *_commit(new)]))
        _write_files(session.git)
        base, head = session.git.text("rev-parse", "HEAD^", "HEAD").split()
        yield session.repository, base, head


def sweep(local: Repository) -> None:
    """Remove the checkouts, and their worktree entries, that a killed process has left."""
    for entry, folder, owner in _our_entries(local):
        import psutil

        root = _worktree_of(entry)
        if root and not (root.name == folder and f"-{owner}-" in root.parent.name):
            continue  # the user has moved it, to keep it
        # After a restart another process may have the owner's id, but the temporary folder is gone.
        if not psutil.pid_exists(owner) or (root and not root.parent.exists()):
            if root:
                remove_scratch(root)
            _remove_entry(entry)


def _chosen(config: Mapping[str, str], remote: str) -> str | None:
    marks = (config.get(f"remote.{remote}.{key}", "") for key in ("gh-resolved", "glab-resolved"))
    # glab also marks the remote that the user's branches are pushed to.
    return next((mark.removeprefix("base:") for mark in marks if mark.partition(":")[0] not in ("", "head")), None)


@contextlib.contextmanager
def _folder() -> Iterator[Path]:
    scratch = make_scratch()
    try:
        root = scratch / f"review-lsp-{os.getpid()}-checkout"
        root.mkdir()
        yield root
    finally:
        remove_scratch(scratch)


def _create(root: Path, hash_name: str, processes: Processes) -> Session:
    git = Git(root, processes=processes).using(GIT_DIR=root / ".git", GIT_WORK_TREE=root)
    git.run("init", "--quiet", "--template=", "--initial-branch=request", f"--object-format={hash_name}")
    return Repository.at(root).open(processes)


def _write_files(git: Git) -> None:
    # A large checkout outlasts its pipes, as a download does, so it needs the same watch.
    _adding(replace(git, online=True), ("-c", "core.sparseCheckout=false")).run("read-tree", "--reset", "-u", "HEAD")


def _commit(files: Files) -> Iterator[bytes]:
    # With a fixed date, the same diff gives the same commits.
    yield b"commit refs/heads/request\ncommitter review-lsp <> 0 +0000\ndata 0\ndeleteall\n"
    for path, (mode, content) in files.items():
        quoted = b"".join(b"\\%03o" % byte for byte in path.encode(errors="replace"))
        yield b'M %s inline "%s"\ndata %d\n%s\n' % (mode.encode(), quoted, len(content), content)


def _connected_like(session: Session, local: Session | None) -> tuple[Session, _Settings]:
    """A new clone takes over how the user's own connects: its proxy, ssh key or CI token."""
    if local is None:
        return session, []
    rows = (row.partition("\n") for row in split_fields(local.git.run("config", "--list", "-z")))
    settings = [(key, value if has else "true") for key, has, value in rows if key.startswith(_CONNECTION_KEYS)]
    # The list holds the global settings too, and a header must not be sent twice.
    git = session.git.using(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
    return replace(session, git=git, config=session.config | dict(settings)), settings


def _fetch(
    session: Session, settings: _Settings, source: Source, name: str | None, commits: list[str], *options: str
) -> tuple[Git, _Settings]:
    """By id, since hosts delete the refs of old requests. Returns the way that worked."""
    # Never both at once: git would save the tool's token in the user's own helper.
    tool = [*settings, (f"credential.{source.site}.helper", ""), (f"credential.{source.site}.helper", source.helper)]
    own = source.remote.urls if source.remote else (source.url,)
    first = name or own[0]
    ways = [(first, tool)]
    if own[-1].startswith(("https://", "http://")):
        ways.append((first, list(settings)))
    ways.append((source.url, tool) if source.remote else (source.ssh_url, tool))
    failures = []
    for index, (place, chosen) in enumerate(ways):
        if (place, chosen) in ways[:index]:
            continue
        # Either of these would have the fetch write a ref.
        quiet = [("fetch.bundleURI", ""), *([(f"remote.{name}.followRemoteHEAD", "never")] if name else [])]
        git = _online(session, [*chosen, *quiet], source)
        try:
            git.run(*_FETCH, *options, "--", place, *commits)
        except GitError as error:
            failures.append(error.reason)
        else:
            return git, chosen
    raise ReviewError(
        f"The request's commits could not be fetched from {source.url}: {failures[0].rstrip('.')}. "
        "Check that you may clone it, or review the diff alone with `--no-local`."
    )


def _online(session: Session, settings: _Settings, source: Source) -> Git:
    """It may download, and fails where it would ask for a password, a passphrase or a host's key."""
    variables = {
        **source.variables,
        "GIT_ASKPASS": "",
        "GCM_INTERACTIVE": "never",
        "SSH_ASKPASS": find_program("false") or "false",
        "SSH_ASKPASS_REQUIRE": "force",
    }
    if not ({"GIT_SSH", "GIT_SSH_COMMAND"} & os.environ.keys() or "core.sshcommand" in session.config):
        variables["GIT_SSH_COMMAND"] = "ssh -o BatchMode=yes"
    always = [("protocol.version", "2"), ("credential.interactive", "false")]
    stall = [] if "http.lowspeedtime" in session.config else [("http.lowSpeedLimit", "1"), ("http.lowSpeedTime", "120")]
    # In variables, as other users can read a command line, and a setting may hold a token.
    inherited = 0 if "GIT_CONFIG_GLOBAL" in session.git.variables else int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    for index, (key, value) in enumerate([*settings, *always, *stall], inherited):
        variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        variables["GIT_CONFIG_COUNT"] = str(index + 1)
    return replace(session.git.using(**variables), online=True)


def _adding(git: Git, options: tuple[str, ...]) -> Git:
    return replace(git, options=(*git.options, *options))


def _our_entries(local: Repository) -> Iterator[tuple[Path, str, int]]:
    """Each with the name of its folder and the id of its owner."""
    common = local.git_dir.parent.parent if (local.git_dir / "commondir").exists() else local.git_dir
    with contextlib.suppress(OSError):
        for entry in list((common / "worktrees").iterdir()):
            if found := _ENTRY.fullmatch(entry.name):
                yield entry, found[1], int(found[2])


def _worktree_of(entry: Path) -> Path | None:
    """None if git was stopped before it recorded one."""
    try:
        recorded = os.fsdecode((entry / "gitdir").read_bytes()).strip()
    except OSError:
        return None
    return (entry / recorded).parent if recorded else None


def _forget_worktree(local: Repository, root: Path) -> None:
    # Not through git: after a cancel, no process may start.
    for entry, _, owner in _our_entries(local):
        if owner == os.getpid() and _worktree_of(entry) in (root, None):
            _remove_entry(entry)


def _remove_entry(entry: Path) -> None:
    remove_scratch(entry)
    with contextlib.suppress(OSError):
        entry.parent.rmdir()
