"""Real git repositories, and the installed command run in them."""

import json
import os
import subprocess
import sysconfig
import textwrap
from dataclasses import dataclass
from pathlib import Path

COMMAND = str(Path(sysconfig.get_path("scripts"), "review-lsp.exe" if os.name == "nt" else "review-lsp"))


@dataclass
class Ran:
    status: int
    stdout: str
    stderr: str

    @property
    def data(self):
        return json.loads(self.stdout)

    @property
    def titles(self):
        return [finding["title"] for finding in self.data["findings"]]

    @property
    def places(self):
        return [(finding["file"], finding["line"]) for finding in self.data["findings"]]

    @property
    def files(self):
        return {file["path"]: (file["status"], file["reason"]) for file in self.data["files"]}


class Repo:
    """`env` is shared with whoever made it, so a test may add to it at any time."""

    def __init__(self, root, env, *init):
        self.root, self.env = Path(root), env
        self.root.mkdir(parents=True, exist_ok=True)
        if not (self.root / ".git").exists():
            self.git("init", "--quiet", "--initial-branch=main", *init)

    def git(self, *arguments, check=True):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "protocol.file.allow=always")
        quiet = ("-c", "maintenance.auto=false", "-c", "gc.auto=0")  # they would go on in the background
        done = subprocess.run(["git", *identity, *quiet, *arguments], cwd=self.root, env=self.env, capture_output=True)
        assert not (check and done.returncode), done.stderr.decode()
        return os.fsdecode(done.stdout).strip()

    def write(self, files):
        """Text that starts with a line break is dedented. None deletes the file."""
        for name, content in files.items():
            path = self.root / name
            if content is None:
                path.unlink()
                continue
            if isinstance(content, str):
                content = (textwrap.dedent(content[1:]) if content.startswith("\n") else content).encode()
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        return self

    def read(self, name):
        return (self.root / name).read_bytes().decode()

    def edit(self, name, old, new):
        assert old in self.read(name)
        (self.root / name).write_bytes(self.read(name).replace(old, new, 1).encode())

    def commit(self, files=None, message="Change"):
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    def change(self, before, after):
        self.commit(before)
        return self.write(after)

    def uri(self, name=""):
        return (self.root / name).as_uri()

    def start(self, *arguments, cwd="", env=None):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        merged = self.env | (env or {})
        return subprocess.Popen([COMMAND, *arguments], cwd=self.root / cwd, env=merged, encoding="utf-8", **pipes)

    def run(self, *arguments, **options):
        with self.start(*arguments, **options) as process:
            try:
                stdout, stderr = process.communicate(timeout=180)
            finally:
                process.kill()
        assert "Traceback" not in stderr and "Internal error" not in stderr, stderr
        return Ran(process.returncode, stdout, stderr)

    def review(self, *arguments, **options):
        return self.run("review", "--format", "json", *arguments, **options)

    def findings(self):
        return self.run("findings", "--format", "json")
