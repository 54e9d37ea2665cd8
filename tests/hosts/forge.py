"""GitHub and GitLab on loopback, for the real `gh`, `glab` and git. Its repositories are bare, and private."""

import base64
import json
import re
import subprocess
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from tests.providers.company import private_ca
from tests.support.repository import Repo

TOKEN = "dummy-token-for-the-forge"


@dataclass
class Proposal:
    """A pull or merge request. `target` is the tip of the branch that it is for."""

    project: str
    number: int
    target: str
    head: str
    title: str = "Simplify the prices"
    description: str | None = None
    is_open: bool = True
    comments: list = field(default_factory=list)  # of (author, text) or (author, text, path, line)
    too_large: tuple = ()  # paths
    most_files: int = 3000


class Forge:
    def __init__(self, kind, folder, env):
        self.kind, self.folder, self.env = kind, folder, env
        self.tool = {"github": "gh", "gitlab": "glab"}[kind]
        self.project = "acme/shop" if kind == "github" else "acme/retail/shop"
        self.proposals, self.issues = {}, {}
        self.asked = []  # the method and path of each request
        self.replies = {}  # a pattern of paths, and a status and body, or a function of the usual body
        self.stall = None  # a pattern of paths that get no answer
        self.stalled, self._closing = threading.Event(), threading.Event()
        self.subfolder = ""
        folder.mkdir()
        ca_file, tls = private_ca(folder)
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.socket = tls.wrap_socket(self._server.socket, True, do_handshake_on_connect=False)
        self._server.forge = self
        self.hostname = f"127.0.0.1:{self._server.server_port}"
        # If ssh is tried where no test has set it up, it must not reach this machine's own server.
        env.update(SSL_CERT_FILE=str(ca_file), GIT_SSL_CAINFO=str(ca_file), GIT_SSH_COMMAND="false")
        self.sign_in()

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
        # Git's own protocol downloads by POST.
        assert [each for each in self.asked if each[0] != "GET" and not each[1].endswith("/git-upload-pack")] == []

    def sign_in(self, token=TOKEN):
        """As the tool's `auth login` leaves it. None signs out."""
        if self.kind == "github":
            account = {"user": "me", "oauth_token": token, "users": {"me": {"oauth_token": token}}}
            # gh looks for its API's token under the name without the port.
            hosts = dict.fromkeys((self.hostname, "127.0.0.1"), account) if token else {}
            files = {"gh/hosts.yml": hosts, "gh/config.yml": {"version": "1"}}
        else:
            account = {"user": "me", "token": token, "subfolder": self.subfolder}
            files = {"glab-cli/config.yml": {"hosts": {self.hostname: account} if token else {}}}
        for name, content in files.items():
            path = Path(self.env["XDG_CONFIG_HOME"], name)
            path.parent.mkdir(exist_ok=True)
            path.write_text(json.dumps(content))
            path.chmod(0o600)

    def site(self, project=None):
        return "/".join(filter(None, (f"https://{self.hostname}", self.subfolder, project or self.project)))

    def url(self, number, project=None):
        return f"{self.site(project)}/{'pull' if self.kind == 'github' else '-/merge_requests'}/{number}"

    def name(self, number, project=None):
        return f"{self.hostname}/{project or self.project}{'#' if self.kind == 'github' else '!'}{number}"

    def bare(self, project=None):
        path = self.folder / f"{project or self.project}.git"
        if not path.exists():
            subprocess.run(["git", "init", "-q", "--bare", "-b", "main", path], env=self.env, check=True)
            with (path / "config").open("a") as config:
                config.write("[uploadpack]\nallowFilter = true\n")
        return path

    def git(self, project, *arguments):
        done = subprocess.run(["git", "-C", self.bare(project), *arguments], env=self.env, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    def propose(self, author: Repo, files, number=7, project=None, **more):
        """From a fork: the commit is on no branch of the project."""
        project, target = project or self.project, author.git("rev-parse", "main")
        author.git("switch", "--quiet", "--detach", "main")
        head = author.commit(files)
        author.git("switch", "--quiet", "main")
        ref = f"refs/{'pull' if self.kind == 'github' else 'merge-requests'}/{number}/head"
        author.git("push", "--quiet", "--force", self.bare(project), "main", f"{head}:{ref}")
        self.proposals[project, number] = Proposal(project, number, target, head, **more)
        return self.proposals[project, number]

    def merge_base(self, project, *commits):
        return self.git(project, "merge-base", *commits).strip()

    def changes(self, proposal):
        """The status letter, paths, modes, new blob and hunks of each changed file."""
        pair = (proposal.project, "diff-tree", "-r", "-M", "--merge-base", proposal.target, proposal.head)
        fields = iter(self.git(*pair, "-z").split("\0")[:-1])
        patches = re.split(r"(?m)^diff --git .*\n", self.git(*pair, "-p"))[1:]
        for record, patch in zip(fields, patches, strict=True):
            old_mode, new_mode, _, blob, status = record[1:].split()
            old_path = next(fields)
            new_path = next(fields) if status[0] == "R" else old_path
            hunks = re.search(r"(?ms)^(@@ |Binary files ).*", patch)
            yield status[0], old_path, new_path, old_mode, new_mode, blob, hunks[0] if hunks else ""


class GitHubApi:
    prefix = r"/api/v3/repos/([^/]+/[^/]+)/(.*)"
    page_size = 30

    def __init__(self, forge, project):
        self.forge, self.project = forge, project

    def answer(self, path):
        forge, project = self.forge, self.project
        if found := re.fullmatch(r"compare/(\w+)\.\.\.(\w+)", path):
            return {"merge_base_commit": {"sha": forge.merge_base(project, *found.groups())}}
        kind, number, part = [*path.split("/"), "", ""][:3]
        if not number:
            return [self.pull(each) for each in forge.proposals.values() if each.is_open and each.project == project]
        if (kind, part) == ("issues", ""):
            title, body = forge.issues[project, int(number)]
            return {"title": title, "body": body, "user": None}
        proposal = forge.proposals[project, int(number)]
        if part == "files":
            return self.files(proposal)[: proposal.most_files]
        if part == "reviews":
            return [{"user": None, "body": "", "state": "APPROVED", "submitted_at": "2026-01-01T00:00:00Z"}]
        if part == "comments":
            return [
                {"user": {"login": author}, "body": text, "created_at": f"2026-01-02T00:00:00.{index:04}Z"}
                | dict(zip(("path", "line"), place, strict=False))
                for index, (author, text, *place) in enumerate(proposal.comments)
                if bool(place) == (kind == "pulls")
            ]
        files = self.files(proposal)
        size = {"changed_files": len(files), "additions": sum(file["changes"] for file in files), "deletions": 0}
        return self.pull(proposal) | size

    def pull(self, proposal):
        return {
            "number": proposal.number,
            "html_url": self.forge.url(proposal.number, self.project),
            "title": proposal.title,
            "body": proposal.description,
            "user": {"login": "contributor"},
            "base": {"sha": proposal.target, "ref": "main"},
            "head": {"sha": proposal.head, "ref": "--upload-pack=false", "repo": None},
        }

    def files(self, proposal):
        files = []
        for status, old_path, path, old_mode, new_mode, blob, hunks in self.forge.changes(proposal):
            word = {"A": "added", "D": "removed", "R": "renamed"}.get(status, "modified")
            word = "changed" if word == "modified" and old_mode != new_mode and not hunks else word
            file = {"filename": path, "status": word, "sha": blob, "changes": len(re.findall(r"(?m)^[+-]", hunks))}
            if hunks.startswith("@@") and path not in proposal.too_large:
                file["patch"] = hunks.removesuffix("\n")
            files.append(file | ({"previous_filename": old_path} if status == "R" else {}))
        return files


class GitLabApi:
    prefix = r"/api/v4/projects/([^/]+)/(.*)"
    page_size = 20

    def __init__(self, forge, project):
        self.forge, self.project = forge, project

    def answer(self, path):
        forge, project = self.forge, self.project
        kind, number, part = [*path.split("/"), "", ""][:3]
        if not number:
            return [self.request(each) for each in forge.proposals.values() if each.is_open and each.project == project]
        if kind == "issues":
            title, description = forge.issues[project, int(number)]
            return {"title": title, "description": description}
        proposal = forge.proposals[project, int(number)]
        if part == "diffs":
            return self.diffs(proposal)[: proposal.most_files]
        if part == "notes":
            return [{"author": {"username": "contributor"}, "body": "added 1 commit", "system": True}] + [
                {"author": {"username": author}, "body": text, "created_at": f"2026-01-02T00:00:00.{index:04}Z"}
                | ({"position": {"new_path": place[0], "new_line": place[1]}} if place else {})
                for index, (author, text, *place) in enumerate(proposal.comments)
            ]
        count = len(self.diffs(proposal))
        base = forge.merge_base(project, proposal.target, proposal.head)
        return self.request(proposal) | {
            "diff_refs": {"base_sha": base, "start_sha": proposal.target, "head_sha": proposal.head},
            "changes_count": f"{proposal.most_files}+" if count > proposal.most_files else str(count),
        }

    def request(self, proposal):
        return {
            "iid": proposal.number,
            "web_url": self.forge.url(proposal.number, self.project),
            "title": proposal.title,
            "description": proposal.description,
            "author": {"username": "contributor"},
            "source_branch": "--upload-pack=false",
        }

    def diffs(self, proposal):
        return [
            {"old_path": old_path, "new_path": path, "a_mode": old_mode, "b_mode": new_mode}
            | {"new_file": status == "A", "deleted_file": status == "D", "renamed_file": status == "R"}
            | {"diff": hunks * (path not in proposal.too_large), "too_large": path in proposal.too_large}
            | {"collapsed": False}
            for status, old_path, path, old_mode, new_mode, _, hunks in self.forge.changes(proposal)
        ]


class _Server(ThreadingHTTPServer):
    def handle_error(self, request, client_address):
        """Clients are killed in mid-request on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        forge, url = self.server.forge, urlsplit(self.path)
        path = url.path.removeprefix(f"/{forge.subfolder}") if forge.subfolder else url.path
        forge.asked.append((self.command, path))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if forge.stall and re.search(forge.stall, path):
            forge.stalled.set()
            forge._closing.wait()
        elif not self._is_signed_in():
            self._send(401, {"message": "401 Unauthorized"}, {"WWW-Authenticate": 'Basic realm="forge"'})
        elif ".git/" in path:
            self._git(forge, path, url.query, body)
        else:
            self._api(forge, path, dict(parse_qsl(url.query)))

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def _is_signed_in(self):
        given = self.headers.get_all("Authorization") or [f"token {self.headers.get('Private-Token')}"]
        scheme, _, secret = given[0].partition(" ")
        if scheme.lower() == "basic":
            user, _, secret = base64.b64decode(secret).decode().partition(":")
            secret = user and secret
        return len(given) == 1 and secret == TOKEN

    def _api(self, forge, path, query):
        api = GitHubApi if forge.kind == "github" else GitLabApi
        reply = next((reply for pattern, reply in forge.replies.items() if re.search(pattern, path)), lambda body: body)
        if not callable(reply):
            return self._send(*reply)
        try:
            project, rest = re.fullmatch(api.prefix, path).groups()
            value = reply(api(forge, unquote(project).lower()).answer(rest))
        except KeyError:
            return self._send(404, {"message": "Not Found"})
        if not isinstance(value, list):
            return self._send(200, value)
        size, page = min(int(query.get("per_page", api.page_size)), 100), int(query.get("page", 1))
        if path.endswith("/diffs") and size > 30:
            return self._send(500, {"message": "500 Internal Server Error"})
        following = f"https://{forge.hostname}{urlsplit(self.path).path}?{urlencode(query | {'page': page + 1})}"
        link = {"Link": f'<{following}>; rel="next"'} if page * size < len(value) else {}
        return self._send(200, value[(page - 1) * size : page * size], link)

    def _git(self, forge, path, query, body):
        variables = {
            "GIT_PROJECT_ROOT": str(forge.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        done = subprocess.run(["git", "http-backend"], input=body, env=forge.env | variables, capture_output=True)
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self._send(int(headers.pop("Status", "200")[:3]), content, headers)

    def _send(self, status, content, headers=None):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        kind = "text/html" if isinstance(content, bytes) else "application/json; charset=utf-8"
        self.send_response(status)
        for name, value in ({"Content-Type": kind, "Content-Length": len(data)} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)
