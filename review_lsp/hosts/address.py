"""From a number, a URL or the user's remotes to a repository on a host."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import unquote

from review_lsp.core.errors import UsageError
from review_lsp.core.text import one_line, shorten
from review_lsp.git.checkout import Remote, remotes_of
from review_lsp.git.command import Processes
from review_lsp.git.repository import Session
from review_lsp.hosts.github import GitHub
from review_lsp.hosts.gitlab import GitLab
from review_lsp.hosts.host import Host
from review_lsp.hosts.tool import run
from review_lsp.system.programs import find_program

_KINDS: tuple[type[Host], ...] = (GitHub, GitLab)
_PREFERRED_REMOTES = ("upstream", "github", "gitlab", "origin")

_HOST = r"(?P<host>[a-z0-9][\w.-]*(?::\d+)?)"
_PART = r"(?!\.\.?(?:[/#!]|$))(?!-/)[\w.+-]+"
_PAIR, _NESTED = rf"{_PART}/{_PART}", rf"{_PART}(?:/{_PART})+"
_NUMBER = r"0*(?P<number>[1-9]\d{0,17})"
_PAGE = rf"{_NUMBER}(?:[/?#.].*)?"
_REFERENCES: tuple[tuple[type[Host], str], ...] = (
    (GitHub, rf"(?:https?://)?{_HOST}/(?P<path>{_PAIR})/pull/{_PAGE}"),
    (GitLab, rf"(?:https?://)?{_HOST}/(?P<path>{_NESTED})(?:/-)?/merge_requests/{_PAGE}"),
    (GitHub, rf"(?:{_HOST}/)?(?P<path>{_PAIR})#{_NUMBER}"),
    (GitLab, rf"{_HOST}/(?P<path>{_NESTED})!{_NUMBER}"),
)
_REMOTES = (
    rf"https?://(?:[^/]*@)?{_HOST}/(?P<path>{_NESTED})",
    rf"(?P<ssh>ssh|git|git\+ssh)://(?:[^/]*@)?{_HOST}/(?P<path>{_NESTED})",
    rf"(?P<ssh>)(?:[^/]*@)?(?P<host>[a-z0-9][\w.-]+):/?(?P<path>{_NESTED})",
)


@dataclass(frozen=True)
class _Place:
    hostname: str
    path: str
    by_ssh: bool


class Finder:
    """A host is contacted only if the user has set it up. A link to any other would be sent their token."""

    def __init__(self, local: Session | None, processes: Processes) -> None:
        self._local, self._processes = local, processes

    def request(self, reference: str) -> tuple[Host, int]:
        reference = reference.strip()
        if found := _match(rf"[#!]?{_NUMBER}", reference):
            return self.own_host(), int(found["number"])
        for kind, pattern in _REFERENCES:
            if found := _match(pattern, reference):
                hostname = _canonical(found["host"] or kind.public)
                if host := self._host(kind, hostname, found["path"], from_url=pattern.endswith(_PAGE)):
                    return host, int(found["number"])
                raise UsageError(
                    f"`{kind.tool_name}` is not installed, or not signed in to {hostname}. Run `{kind.tool_name} auth "
                    f"login --hostname {hostname}`, or set {kind.host_variables[0]} beside your token."
                )
        raise UsageError(f"`{shorten(one_line(reference), 100)}` is not the number or URL of a pull or merge request.")

    def own_host(self) -> Host:
        """The repository that a bare number means: the one chosen in the tool, then upstream, then origin."""
        tried = []
        for remote in self._remotes:
            for place in _places(remote):
                path = remote.chosen if remote.chosen and _match(_NESTED, remote.chosen) else place.path
                for hostname in self._sites(place):
                    tried.append(hostname)
                    # A public host's own kind first, which needs no tool to be asked.
                    for kind in sorted(_KINDS, key=lambda kind: kind.public != hostname):
                        if host := self._host(kind, hostname, path, from_url=not place.by_ssh):
                            return host
        if tried:
            raise UsageError(
                f"Neither `gh` nor `glab` is installed and signed in to {tried[0]}. Run `gh auth login --hostname "
                f"{tried[0]}` or the same with `glab`, or give the request's URL."
            )
        raise UsageError("This repository has no remote on GitHub or GitLab. Give the request's URL.")

    def remote_of(self, host: Host, project: str) -> Remote | None:
        """`project` is the name that the host gave. It differs from the one asked for after a rename."""
        names = {host.project.lower(), project.lower()}
        for remote in self._remotes:
            for place in _places(remote):
                if (place.path if place.by_ssh else host.project_at(place.path)).lower() in names:
                    ours = (host.hostname, _bare(host.hostname)) if place.by_ssh else (host.hostname,)
                    if any(site in ours for site in self._sites(place)):
                        return remote
        return None

    @cached_property
    def _remotes(self) -> list[Remote]:
        def rank(remote: Remote) -> tuple[bool, int]:
            return not remote.chosen, (*_PREFERRED_REMOTES, remote.name).index(remote.name)

        return sorted(remotes_of(self._local) if self._local else [], key=rank)

    def _host(self, kind: type[Host], hostname: str, path: str, from_url: bool) -> Host | None:
        host = kind(hostname, path, self._processes)
        if not (hostname in (kind.public, *_named_hosts(kind)) or any(map(host.tool.setting, kind.sign_in_keys))):
            return None
        if from_url:
            host.project = host.project_at(path)
        return host

    def _sites(self, place: _Place) -> Iterator[str]:
        """The hosts whose API may serve this remote. Over ssh its name may be an alias, and says nothing of a port."""
        if not place.by_ssh:
            yield place.hostname
            return
        yield from _sites_named(place.hostname)
        if ssh := find_program("ssh"):
            settings = run([ssh, "-G", "--", place.hostname], self._processes, {}).stdout
            if (real := re.search(rf"^hostname {_HOST}$", settings, re.MULTILINE)) and real["host"] != place.hostname:
                yield from _sites_named(real["host"])


def _match(pattern: str, text: str) -> re.Match[str] | None:
    return re.fullmatch(pattern, text, re.ASCII | re.IGNORECASE)


def _places(remote: Remote) -> Iterator[_Place]:
    for url in remote.urls:
        plain = unquote(url).rstrip("/").removesuffix(".git")
        if found := next(filter(None, (_match(pattern, plain) for pattern in _REMOTES)), None):
            by_ssh, hostname = "ssh" in found.groupdict(), _canonical(found["host"])
            yield _Place(_bare(hostname) if by_ssh else hostname, found["path"], by_ssh)


def _sites_named(ssh_host: str) -> list[str]:
    names = (re.sub(r"^(alt)?ssh\.", "", ssh_host), ssh_host)
    with_port = (named for kind in _KINDS for named in _named_hosts(kind) if _bare(named) in names)
    return list(dict.fromkeys((*with_port, *names)))


def _named_hosts(kind: type[Host]) -> list[str]:
    values = filter(None, map(os.environ.get, kind.host_variables))
    return [_canonical(value.rpartition("://")[2].partition("/")[0]) for value in values]


def _canonical(hostname: str) -> str:
    hostname = hostname.lower().removesuffix(":443")
    return next((kind.public for kind in _KINDS if hostname == f"www.{kind.public}"), hostname)


def _bare(hostname: str) -> str:
    return hostname.partition(":")[0]
