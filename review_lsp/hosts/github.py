"""Pull requests, from GitHub's REST API."""

import posixpath
from dataclasses import replace

from pydantic import AliasPath, Field

from review_lsp.git.objects import PROGRAM
from review_lsp.hosts.host import Comment, Commit, Details, FilePatch, Host, Issue, Listed, PageUrl, Reply, line_of

_EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
_BINARY_SUFFIXES = {
    *(".png", ".jpg", ".jpeg", ".gif", ".webp", ".avif", ".ico", ".icns", ".bmp", ".tif", ".tiff", ".psd"),
    *(".ttf", ".otf", ".woff", ".woff2", ".eot", ".mp3", ".mp4", ".mov", ".ogg", ".wav", ".webm", ".flac"),
    *(".zip", ".gz", ".tgz", ".bz2", ".xz", ".zst", ".7z", ".jar", ".whl", ".pdf", ".docx", ".xlsx", ".pptx"),
    *(".so", ".dll", ".dylib", ".exe", ".wasm", ".class", ".pyc", ".mo", ".parquet", ".sqlite"),
}


class _Said(Reply):
    author: str = Field("ghost", validation_alias=AliasPath("user", "login"))  # a deleted account is null
    body: str | None = None


class _Titled(_Said):
    title: str


class _Listed(_Titled):
    number: int
    html_url: PageUrl


class _Pull(_Listed):
    base: Commit = Field(validation_alias=AliasPath("base", "sha"))
    head: Commit = Field(validation_alias=AliasPath("head", "sha"))
    changed_files: int
    additions: int
    deletions: int


class _Comparison(Reply):
    merge_base: Commit = Field(validation_alias=AliasPath("merge_base_commit", "sha"))


class _Comment(_Said):
    """On the request, on one of its lines, or as the summary of a review."""

    created_at: str | None = None
    submitted_at: str | None = None
    state: str = ""
    path: str | None = None
    line: int | None = None
    original_line: int | None = None
    side: str | None = None

    @property
    def remark(self) -> str:
        if self.path is None:
            return {"APPROVED": "approving", "CHANGES_REQUESTED": "requesting changes"}.get(self.state, "")
        if self.line is None and self.original_line:
            return line_of(self.path, self.original_line, "of an earlier version")
        return line_of(self.path, self.line, "before the change" * (self.side == "LEFT"))


class _File(Reply):
    filename: str
    previous_filename: str | None = None
    status: str
    changes: int
    sha: str | None = None
    patch: str | None = None


class GitHub(Host):
    tool_name = "gh"
    public = "github.com"
    host_variables = ("GH_HOST",)
    sign_in_keys = ("user",)

    def name(self, request: Details) -> str:
        return f"{'' if self.hostname == self.public else f'{self.hostname}/'}{request.project}#{request.number}"

    def open_requests(self) -> list[Listed]:
        path = f"repos/{self.project}/pulls?state=open&sort=updated&direction=desc&per_page=100"
        pulls = self._many(_Listed, path, f"repository {self.project}", every_page=False)
        return [Listed(pull.number, pull.title, pull.author, pull.html_url) for pull in pulls]

    def details(self, number: int) -> Details:
        pull = self._one(_Pull, f"repos/{self.project}/pulls/{number}", f"pull request {self.project}#{number}")
        told = (pull.title, pull.body or "", pull.author)
        size = (pull.changed_files, pull.additions + pull.deletions)
        return Details(number, *self._project_of(pull.html_url), *told, pull.base, pull.head, *size)

    def merge_base(self, request: Details) -> str:
        """A pull request names only a tip of its target branch, which merging it leaves as it was."""
        path = f"repos/{self.project}/compare/{request.base}...{request.head}?per_page=1"
        return self._one(_Comparison, path, f"merge base of #{request.number}").merge_base

    def comments(self, request: Details) -> list[Comment]:
        number = request.number
        return [
            Comment(each.created_at or each.submitted_at or "", each.author, each.body or "", each.remark)
            for path in (f"issues/{number}/comments", f"pulls/{number}/reviews", f"pulls/{number}/comments")
            for each in self._many(_Comment, f"repos/{self.project}/{path}?per_page=100", f"discussion of #{number}")
            if each.state != "PENDING"
        ]

    def issue(self, number: int) -> Issue:
        issue = self._one(_Titled, f"repos/{self.project}/issues/{number}", f"issue #{number}")
        return Issue(issue.title, issue.body or "")

    def files(self, request: Details) -> list[FilePatch]:
        # The diff as one text is refused above 300 files. This list goes to 3,000.
        path = f"repos/{self.project}/pulls/{request.number}/files?per_page=100"
        files = self._many(_File, path, f"diff of #{request.number}")
        self._require_all(request, len(files))
        all_counted = sum(file.changes for file in files) == request.changed_lines
        return [_patch(file, all_counted) for file in files]


def _patch(file: _File, all_counted: bool) -> FilePatch:
    is_new = file.status in ("added", "copied")
    old_path = None if is_new else file.previous_filename or file.filename
    patch = FilePatch(old_path, None if file.status == "removed" else file.filename, file.patch or "")
    if file.patch:
        # A copy's hunks are against another file, so they are not all that is new.
        return replace(patch, old_path=file.filename) if file.status == "copied" else patch
    if file.changes:
        return replace(patch, withheld="GitHub withholds its diff as too large")
    # No patch and no count is how GitHub shows all of the following, and also a diff that it gave up on.
    if posixpath.splitext(file.filename)[1].lower() in _BINARY_SUFFIXES:
        return replace(patch, binary=True)
    if file.sha == _EMPTY_BLOB or (file.status == "renamed" and all_counted):
        return patch
    if file.status == "changed" and all_counted:
        return replace(patch, new_mode=PROGRAM)
    return replace(patch, withheld="GitHub shows no diff for it, so it is too large or binary")
