"""What we need of a repository on a host, whichever kind it is."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, TypeVar
from urllib.parse import unquote, urlsplit

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError

from review_lsp.core.errors import ReviewError
from review_lsp.git.checkout import Remote, Source
from review_lsp.git.command import Processes
from review_lsp.git.objects import FILE
from review_lsp.hosts.tool import QUIET, Tool

# These reach git's command line, so they cannot be allowed to look like an option or a transport.
Commit = Annotated[str, StringConstraints(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")]
PageUrl = Annotated[str, StringConstraints(pattern=r"^https?://\w[\w.:-]*(/[\w.%~+-]+){4,}$")]


class Reply(BaseModel):
    """The fields that we read of an API's object."""

    model_config = ConfigDict(defer_build=True)


R = TypeVar("R", bound=Reply)


@dataclass(frozen=True)
class Listed:
    number: int
    title: str
    author: str
    url: str


@dataclass(frozen=True)
class Details:
    number: int
    project: str  # as the host spells it today
    project_url: str
    title: str
    description: str
    author: str
    base: str  # see `Host.merge_base`
    head: str
    changed_files: int | None  # None: more than the host counts
    changed_lines: int | None = None


@dataclass(frozen=True)
class Comment:
    time: str
    author: str
    text: str
    remark: str = ""  # its file and line, or its verdict


@dataclass(frozen=True)
class Issue:
    title: str
    description: str


@dataclass(frozen=True)
class FilePatch:
    """A side that lacks the file has no path."""

    old_path: str | None
    new_path: str | None
    hunks: str = ""
    binary: bool = False
    withheld: str | None = None  # why its lines are not known
    old_mode: str = FILE
    new_mode: str = FILE


class Host(ABC):
    tool_name: ClassVar[str]
    public: ClassVar[str]
    host_variables: ClassVar[tuple[str, ...]]  # those that name a host to the tool, the first of which wins
    sign_in_keys: ClassVar[tuple[str, ...]]  # the tool stores one of these for a host that it knows

    def __init__(self, hostname: str, project: str, processes: Processes) -> None:
        self.hostname, self.project = hostname, project
        self.tool = Tool(self.tool_name, self.host_variables[0], hostname, processes)

    @abstractmethod
    def name(self, request: Details) -> str: ...

    @abstractmethod
    def open_requests(self) -> list[Listed]: ...

    @abstractmethod
    def details(self, number: int) -> Details: ...

    @abstractmethod
    def merge_base(self, request: Details) -> str: ...

    @abstractmethod
    def comments(self, request: Details) -> list[Comment]: ...

    @abstractmethod
    def issue(self, number: int) -> Issue | None:
        """None if the request's author may not be allowed to see it."""

    @abstractmethod
    def files(self, request: Details) -> list[FilePatch]: ...

    def project_at(self, path: str) -> str:
        """The project that the path of a URL names."""
        return path

    def source(self, request: Details, remote: Remote | None) -> Source:
        url = urlsplit(request.project_url)
        ssh_url = f"git@{url.hostname}:{request.project}.git"
        site = f"{url.scheme}://{url.netloc}"
        return Source(f"{request.project_url}.git", ssh_url, site, self.tool.credential_helper, QUIET, remote)

    def _project_of(self, page_url: str) -> tuple[str, str]:
        """The path and the URL of the project that has this request."""
        url = re.sub(r"(/-)?/[^/]+/[^/]+$", "", page_url)
        return self.project_at(unquote(urlsplit(url).path).strip("/")), url

    def _one(self, kind: type[R], path: str, what: str) -> R:
        return self._read(kind, self.tool.get(path, what), what)

    def _many(self, kind: type[R], path: str, what: str, every_page: bool = True) -> list[R]:
        items = self.tool.get(path, what, every_page)
        return [self._read(kind, item, what) for item in (items if isinstance(items, list) else [None])]

    def _read(self, kind: type[R], value: Any, what: str) -> R:
        try:
            return kind.model_validate(value)
        except ValidationError as error:
            field = ".".join(map(str, error.errors()[0]["loc"])) or "content"
            raise ReviewError(
                f"{self.hostname} answered for {what} with a missing or unusable `{field}`. Try again later."
            ) from None

    def _require_all(self, request: Details, listed: int) -> None:
        """Files that the host does not even name could not be reported as failed."""
        if request.changed_files is None or listed < request.changed_files:
            raise ReviewError(
                f"{self.hostname} lists only {listed:,} of this request's files. Review it without `--no-local`."
            )


def line_of(path: str, line: int | None, note: str = "") -> str:
    return f"on {path}{f' line {line}' if line else ''}{f', {note}' if note else ''}"
