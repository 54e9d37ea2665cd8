"""An editor with no plugin: real Helix in tmux, configured as docs/editors.md says."""

import contextlib
import json
import re
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.editors import other_server
from tests.editors.terminal import documented, posix_only, wait_for, with_server
from tests.support.model import Stall, Status
from tests.support.programs import need
from tests.support.reviewer import verdict
from tests.support.shop import DISCOUNT, EMPTY

pytestmark = posix_only

PRICES = "shop/prices.py"
ACTION_ROW = rf"Apply fix|Copy |Dismiss|Ask how|(Run|Cancel) AI review|{other_server.ACTION}"


class Helix:
    def __init__(self, socket, env):
        self._tmux, self._env = [need("tmux"), "-u", "-S", socket], env

    def tmux(self, *arguments):
        return subprocess.run([*self._tmux, *arguments], env=self._env, capture_output=True, encoding="utf-8").stdout

    def keys(self, *keys):
        self.tmux("send-keys", *keys)

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def until(self, condition):
        return wait_for(condition, self.screen)

    def sees(self, text):
        self.until(lambda: text in self.screen())

    def command(self, line):
        self.keys("-l", f":{line}")
        self.keys("Enter")

    def close_popup(self, showing):
        self.keys("C-c")
        self.until(lambda: showing not in self.screen())

    def act(self, title):
        """Chooses from the code actions, which both servers offer."""
        self.keys("Space", "a")
        self.sees(title)
        self.sees(other_server.ACTION)
        rows = [row for row in self.screen().splitlines() if re.search(ACTION_ROW, row)]
        self.keys(*["Down"] * next(index for index, row in enumerate(rows) if title in row), "Enter")


@pytest.fixture
def start_helix(env, tmp_path):
    folder = Path(env["XDG_CONFIG_HOME"], "helix")
    folder.mkdir()
    program, *arguments = other_server.COMMAND
    other = f"[language-server.pylsp]\ncommand = {json.dumps(program)}\nargs = {json.dumps(arguments)}\n"
    (folder / "languages.toml").write_text(other + documented("docs/editors.md", "toml", "[[language]]"))
    (folder / "config.toml").write_text(documented("docs/editors.md", "toml", "[editor]"))
    (tmp_path / "tmux.conf").write_text("set -s set-clipboard on\nset -s escape-time 0\nset -g status off\n")

    with tempfile.TemporaryDirectory() as short:  # a socket's path has a limit
        started = []

        def start(cwd, file):
            helix = Helix(f"{short}/tmux", with_server(env, tmp_path / "bin"))
            log = tmp_path / "helix.log"
            pane = ("-x", "200", "-y", "40", "-c", cwd, need("hx"), "-v", "--log", log, file)
            helix.tmux("-f", tmp_path / "tmux.conf", "new-session", "-d", *pane)
            started.append(psutil.Process(int(helix.tmux("display-message", "-p", "#{pid}"))))
            # Helix shows nothing when a server is ready, but its log does.
            helix.until(lambda: log.exists() and log.read_text().count('"method":"textDocument/didOpen"') == 2)
            return helix

        yield start
        for process in [each for tmux in started for each in (*tmux.children(recursive=True), tmux)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


def test_review_read_copy_ask_fix_and_dismiss(shop, model, start_helix, tmp_path):
    model.script.roles["question"] = verdict(reasoning="Only on a day with no orders.")
    (tmp_path / "link").symlink_to(shop.root)
    helix = start_helix(tmp_path / "link", tmp_path / "link" / PRICES)
    helix.act("Run AI review")
    helix.sees(EMPTY["title"])
    helix.sees(DISCOUNT["title"])
    helix.sees("AI review: 1 important, 1 nit in 1 file.")

    helix.keys("]", "d", "Space", "k")
    helix.sees("[1/2]")
    first = helix.screen()
    helix.keys("M-n")
    helix.sees("[2/2]")
    hovers = first + helix.screen()
    assert other_server.HOVER in hovers and "passes an empty list on a day with no orders" in hovers
    helix.close_popup("[2/2]")

    helix.act("Copy finding")
    path = helix.until(lambda: re.search(r"clipboard, and to (\S+\.md)", helix.screen()))[1]
    copied = helix.until(lambda: helix.tmux("show-buffer"))
    assert copied.startswith(f"### {EMPTY['title']}") and Path(path).read_text("utf-8") == copied

    helix.act("Ask how")
    helix.sees("Only on a day with no orders.")
    helix.act("Dismiss")
    helix.until(lambda: EMPTY["title"] not in helix.screen())

    helix.keys("]", "d")
    helix.act("Apply fix")
    helix.sees(DISCOUNT["fix"])
    assert shop.findings().data["summary"]["dismissed"] == 1


def test_progress_cancelling_and_failure(shop, model, start_helix):
    model.script = lambda request: Stall()
    helix = start_helix(shop.root, PRICES)
    helix.act("Run AI review")
    helix.until(lambda: model.requests)
    helix.until(lambda: "AI review" in helix.screen().splitlines()[-1])
    helix.act("Cancel AI review")
    helix.sees("Review cancelled")
    helix.until(model.abandoned.is_set)

    model.script = lambda request: Status(401, "invalid x-api-key")
    helix.command('lsp-workspace-command review-lsp.run {"depth":"fast"}')
    helix.sees("Review failed")
    helix.sees("ANTHROPIC_API_KEY")


def test_a_clean_branch_and_a_file_with_no_language(repo, start_helix):
    repo.env["REVIEW_LSP_PROVIDER"] = "checks"
    repo.commit({"a.py": "x = 1\n"})
    repo.git("switch", "--create", "topic")
    repo.commit({"NOTES": "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n"})
    helix = start_helix(repo.root, "a.py")
    helix.act("Run AI review")
    helix.sees("Nothing changed")

    helix.act("Run AI review on the branch")
    helix.sees("1 important")
    helix.keys("Space", "D")
    helix.sees("NOTES")


def test_a_folder_that_is_no_repository(start_helix, tmp_path):
    (tmp_path / "a.py").write_text("x = 1\n")
    helix = start_helix(tmp_path, "a.py")
    helix.act("Run AI review")
    helix.sees("is not in a git work tree")
