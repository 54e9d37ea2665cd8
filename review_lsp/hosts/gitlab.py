"""Merge requests, from GitLab's REST API."""

from dataclasses import replace
from functools import cached_property
from urllib.parse import quote

from pydantic import AliasPath, Field

from review_lsp.core.errors import ReviewError
from review_lsp.git.objects import FILE, PROGRAM
from review_lsp.hosts.host import Comment, Commit, Details, FilePatch, Host, Issue, Listed, PageUrl, Reply, line_of


class _Authored(Reply):
    author: str = Field("ghost", validation_alias=AliasPath("author", "username"))


class _Titled(_Authored):
    title: str
    description: str | None = None


class _Issue(_Titled):
    confidential: bool = False


class _Listed(_Titled):
    iid: int
    web_url: PageUrl


class _Request(_Listed):
    base: Commit | None = Field(None, validation_alias=AliasPath("diff_refs", "base_sha"))
    head: Commit | None = Field(None, validation_alias=AliasPath("diff_refs", "head_sha"))
    changes_count: str | None = None  # "1000+" where GitLab stopped counting


class _Position(Reply):
    new_path: str | None = None
    old_path: str | None = None
    new_line: int | None = None
    old_line: int | None = None
    head_sha: str | None = None


class _Note(_Authored):
    body: str | None = None
    created_at: str = ""
    system: bool = False
    internal: bool | None = None
    resolved: bool | None = None
    position: _Position | None = None

    def remark(self, head: str) -> str:
        resolved = "resolved" * bool(self.resolved)
        if not (at := self.position) or not (path := at.new_path or at.old_path):
            return resolved
        version = "before the change" * bool(at.old_line and not at.new_line)
        version = version if at.head_sha in (head, None) else "of an earlier version"
        return line_of(path, at.new_line or at.old_line, ", ".join(filter(None, (version, resolved))))


class _Diff(Reply):
    old_path: str
    new_path: str
    a_mode: str | None = None
    b_mode: str | None = None
    new_file: bool
    deleted_file: bool
    diff: str | None = None
    too_large: bool | None = None  # these two are absent before GitLab 18.4
    collapsed: bool | None = None


class GitLab(Host):
    tool_name = "glab"
    public = "gitlab.com"
    host_variables = ("GITLAB_HOST", "GITLAB_URI", "GL_HOST", "CI_SERVER_FQDN")
    sign_in_keys = ("token", "job_token", "api_host")

    def name(self, request: Details) -> str:
        # Always with its host, which could not be told from a group.
        return f"{self.hostname}/{request.project}!{request.number}"

    def project_at(self, path: str) -> str:
        return path.removeprefix(f"{self._subfolder}/") if path.count("/") > 1 else path

    def open_requests(self) -> list[Listed]:
        path = f"{self._api}/merge_requests?state=opened&order_by=updated_at&per_page=100"
        requests = self._many(_Listed, path, f"project {self.project}", every_page=False)
        return [Listed(each.iid, each.title, each.author, each.web_url) for each in requests]

    def details(self, number: int) -> Details:
        what = f"merge request {self.project}!{number}"
        found = self._one(_Request, f"{self._api}/merge_requests/{number}", what)
        if not (found.base and found.head):
            raise ReviewError(f"GitLab has no diff for {what} yet. If it has commits, try again in a moment.")
        count = found.changes_count or "0"
        told = (found.title, found.description or "", found.author)
        files = int(count) if count.isdecimal() else None
        return Details(number, *self._project_of(found.web_url), *told, found.base, found.head, files)

    def merge_base(self, request: Details) -> str:
        return request.base

    def comments(self, request: Details) -> list[Comment]:
        path = f"{self._api}/merge_requests/{request.number}/notes?sort=asc&per_page=100"
        return [
            Comment(note.created_at, note.author, note.body or "", note.remark(request.head))
            for note in self._many(_Note, path, f"discussion of !{request.number}")
            if not (note.system or note.internal)
        ]

    def issue(self, number: int) -> Issue | None:
        issue = self._one(_Issue, f"{self._api}/issues/{number}", f"issue #{number}")
        return None if issue.confidential else Issue(issue.title, issue.description or "")

    def files(self, request: Details) -> list[FilePatch]:
        # Many versions of GitLab answer 500 to a longer page.
        path = f"{self._api}/merge_requests/{request.number}/diffs?per_page=30"
        diffs = self._many(_Diff, path, f"diff of !{request.number}")
        self._require_all(request, len(diffs))
        return list(map(_patch, diffs))

    @cached_property
    def _api(self) -> str:
        return f"projects/{quote(self.project, safe='')}"

    @cached_property
    def _subfolder(self) -> str:
        """Where a self-hosted instance is not at the root of its site."""
        if self.hostname == self.public:
            return ""
        return (self.tool.setting("subfolder") or self.tool.setting("api_host").partition("/")[2]).strip("/")


def _patch(diff: _Diff) -> FilePatch:
    old_mode, new_mode = (PROGRAM if mode == PROGRAM else FILE for mode in (diff.a_mode, diff.b_mode))
    paths = (None if diff.new_file else diff.old_path, None if diff.deleted_file else diff.new_path)
    patch = FilePatch(*paths, old_mode=old_mode, new_mode=new_mode)
    if diff.diff:
        return replace(patch, binary=True) if diff.diff.startswith("Binary files ") else replace(patch, hunks=diff.diff)
    if diff.too_large or diff.collapsed:
        return replace(patch, withheld="GitLab withholds its diff as too large")
    if diff.too_large is None or (patch.old_path == patch.new_path and old_mode == new_mode):
        return replace(patch, withheld="GitLab shows no diff for it, so it may be too large")
    return patch
