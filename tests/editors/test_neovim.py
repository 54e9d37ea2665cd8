"""The Neovim plugin in front of a real server."""

import os
import shutil
import sys
import threading

import pytest

from tests.editors import other_server
from tests.editors.neovim import INIT, LOAD, PLUGIN, Neovim
from tests.editors.terminal import documented, posix_only, script, with_server
from tests.hosts.forge import Forge
from tests.support.model import Stall, Status
from tests.support.programs import need
from tests.support.repository import Repo
from tests.support.reviewer import Reviewer, finding, verdict
from tests.support.shop import DISCOUNT, EMPTY

pytestmark = posix_only

PRICES = "shop/prices.py"
BOTH = (2, EMPTY["title"]), (6, DISCOUNT["title"])
CHECKS = {"REVIEW_LSP_PROVIDER": "checks"}


@pytest.fixture
def start_neovim(env, tmp_path):
    started = []

    def start(cwd, *arguments, init=LOAD, variables=None):
        (tmp_path / "init.lua").write_text(INIT + init)
        merged = with_server(env, tmp_path / "bin") | (variables or {})
        started.append(Neovim(merged, cwd, tmp_path / "init.lua", *map(str, arguments)))
        return started[-1]

    yield start
    for editor in started:
        editor.stop()


def undefined(editor, name):
    """Waits until the built-in check's finding for that name is the buffer's only one."""
    editor.until(lambda: [name in message for _, message in editor.diagnostics()] == [True])


def test_review_read_copy_ask_dismiss_and_fix(shop, model, start_neovim):
    model.script.roles["question"] = verdict(reasoning="Only on a day with no orders.")
    editor = start_neovim(shop.root, PRICES)
    editor.lua("vim.lsp.start({ name = 'other', cmd = ... })", other_server.COMMAND)
    editor.type("AIReview")
    editor.sees("1 important, 1 nit in 1 file.")
    assert editor.diagnostics() == list(BOTH)
    editor.sees("■ An empty list divides by zero")
    assert editor.statusline().startswith("AI review: 1 important, 1 nit · ")

    editor.keys("2G$K")
    editor.sees("`summary` passes an empty list")
    assert other_server.HOVER in editor.floats()

    editor.keys("0gra")
    assert other_server.ACTION in "".join(editor.menu())
    editor.pick("Copy finding")
    editor.sees("Copied 1 finding.")
    copied = editor.lua("return vim.fn.getreg('\"')")
    assert copied.startswith("### An empty list divides by zero") and editor.lua("return clipboard") == copied
    editor.type("AIReview copy-all prompt")
    editor.sees("Copied 2 findings.")
    assert editor.lua("return clipboard").startswith("A code review raised")

    editor.type("AIReview ask")
    editor.answer("When?<CR>")
    editor.sees("The answer is now in the hover")
    editor.keys("K")
    editor.until(lambda: "When?" in editor.floats())

    editor.keys("$gra")
    editor.pick("Dismiss with a reason")
    editor.answer("Never empty<CR>")
    editor.shows(BOTH[1])
    editor.type("AIReview dismissed")
    editor.pick(f"{EMPTY['title']} ({PRICES}): Never empty")
    editor.shows(*BOTH)

    editor.type("AIReview list")
    editor.until(lambda: editor.quickfix() == [(PRICES, 6, DISCOUNT["title"]), (PRICES, 2, EMPTY["title"])])
    editor.keys("j")
    editor.type("AIReview dismiss On purpose")
    editor.until(lambda: editor.quickfix() == [(PRICES, 6, DISCOUNT["title"])])
    assert editor.status()["dismissed"][0]["reason"] == "On purpose"

    editor.keys("<CR>ggO# In cents.<Esc>7G")
    editor.lua("vim.keymap.set('n', 'Q', '<Plug>(ai-review-fix)')")
    editor.keys("Q")
    editor.until(lambda: editor.lines()[6] == DISCOUNT["fix"])
    editor.type("edit!")
    editor.shows(BOTH[1])

    editor.type("AIReview prompts")
    editor.until(lambda: "You are a validator." in "\n".join(editor.lines()))
    editor.type("AIReview clear")
    editor.until(lambda: editor.lua("return vim.diagnostic.get()") == [] and editor.quickfix() == [])


def test_a_second_run_cancelling_and_failure_keep_the_findings(shop, model, start_neovim):
    editor = start_neovim(shop.root, PRICES, init=LOAD + "vim.g.review_lsp = { settings = { depth = 'fast' } }")
    editor.type("AIReview focus=the price, in cents")
    editor.reaches("complete")
    found = editor.diagnostics()
    assert len(found) == 2 and len(model.requests) == 1 and "the price, in cents" in model.requests[0].prompt

    model.script = lambda request: Stall()
    editor.type("AIReview log")
    editor.until(lambda: "1 important" in "".join(editor.lines()))
    logged = len(editor.lines())
    editor.type("AIReview fresh")
    editor.until(lambda: len(model.requests) == 2 and len(editor.lines()) > logged)
    assert editor.lua("return vim.fn.line('.') == vim.fn.line('$')")
    editor.keys("q")
    editor.sees(f"AI review: {editor.status()['stage'][:20]}")
    editor.type("AIReview")
    editor.sees("already running")
    editor.type("AIReview cancel")
    editor.sees("Review cancelled")
    editor.until(model.abandoned.is_set)
    assert len(model.requests) == 2

    model.script = lambda request: Status(401, "invalid x-api-key")
    editor.type("AIReview fresh")
    editor.sees("Review failed")
    assert "ANTHROPIC_API_KEY" in editor.floats()
    assert editor.statusline().startswith("AI review: failed")
    assert editor.diagnostics() == found


def test_a_file_with_no_filetype_under_a_symlinked_root_and_text_that_stays_text(repo, model, start_neovim, tmp_path):
    attack = "%{setenv('RAN',1)}%#Error#"
    name = "sub dir/%notes #1"
    repo.commit({name: "café\n"})
    repo.git("branch", attack)
    repo.write({name: "café\ncafé teh end\n"})
    go_on = threading.Event()
    found = finding(name, 2, "teh", f"{attack}\x1b[31m\n| quit")
    model.script = Reviewer(bugs=lambda request: go_on.wait(40) and [found])
    (tmp_path / "link").symlink_to(repo.root)
    init = LOAD + "vim.o.statusline = [[%{%v:lua.require'review-lsp'.statusline()%}]]"
    editor = start_neovim(tmp_path / "link" / "sub dir", tmp_path / "link" / name, init=init)
    editor.type(f"AIReview branch {attack} depth=fast")
    editor.until(lambda: model.requests)
    editor.keys("Gox")  # the outcome arrives while the user types
    go_on.set()
    editor.sees("1 important in 1 file")
    editor.keys("y<Esc>")
    editor.sees("branch against ％{setenv(")
    assert editor.lines()[-1] == "xy" and editor.lua("return vim.bo.filetype") == ""

    editor.type("AIReview list")
    ((file, line, title),) = editor.until(editor.quickfix)
    assert (file, line) == (name, 2) and title.startswith(attack) and title.isprintable()
    editor.keys("<CR>")
    assert editor.lua("return vim.fn.expand('<cword>')") == "teh"
    assert editor.lua("return { #vim.fn.getbufinfo({ buflisted = 1 }), vim.env.RAN or 0 }") == [2, 0]  # and the list


def test_nothing_starts_until_a_repository_has_been_reviewed(repo, start_neovim, tmp_path):
    repo.change({"a.py": "x = 1\n"}, {"a.py": "x = first\n"})
    editor = start_neovim(repo.root, "a.py", variables=CHECKS)
    editor.until(lambda: editor.lua("return package.loaded['review-lsp.server'] ~= nil"))
    assert editor.statusline() == ""
    assert not editor.lua("return package.loaded['vim.lsp'] ~= nil") and not editor.process.children()

    repo.review(env=CHECKS)
    editor.lua("vim.api.nvim_exec_autocmds('FocusGained', {})")
    undefined(editor, "first")
    undefined(start_neovim(tmp_path, repo.root / "a.py"), "first")

    second = Repo(tmp_path / "second", repo.env).change({"b.py": "x = 1\n"}, {"b.py": "x = second\n"})
    editor.type("edit ../second/b.py")
    editor.type("AIReview")
    undefined(editor, "second")
    editor.reaches("complete")  # a finding shows before it is stored
    assert editor.status()["root"] == second.uri() and len(editor.process.children()) == 1

    editor.process.children()[0].kill()
    editor.sees("The server stopped (signal 9)")
    assert editor.lua("return vim.diagnostic.get()") == [] and editor.statusline() == ""
    editor.type("AIReview restart")
    undefined(editor, "second")


def test_options_and_a_notification_plugin(repo, start_neovim):
    repo.change({"a.py": "x = 1\n"}, {"a.py": "x = missing\n"})
    init = """
        vim.g.review_lsp = { autostart = "always", inline = false, settings = { provider = "checks" } }
        vim.notify = function(text) _G.notified = text end
    """
    editor = start_neovim(repo.root, "a.py", init=LOAD + init)
    editor.until(lambda: editor.lua("return #vim.lsp.get_clients({ bufnr = 0 })"))
    editor.keys("gra")
    editor.pick("Run AI review")
    editor.until(lambda: "1 important" in (editor.lua("return notified") or ""))
    undefined(editor, "missing")
    editor.sees("E x = missing")
    assert "Undefined" not in editor.screen() and not editor.floats()

    editor.type("AIReview status")
    editor.sees("Scope     working tree")


def test_scopes_and_buffers_that_differ_from_their_files(repo, start_neovim):
    repo.commit({"a.py": "x = 1\n", "b.py": "y = 1\n", "gone.py": "z = 1\n"})
    repo.git("switch", "--create", "topic")
    repo.commit({"a.py": "x = committed\nkept = 1\n"})
    editor = start_neovim(repo.root, "-o", "a.py", "b.py", "gone.py", variables=CHECKS)
    editor.type("AIReview")
    editor.pick("main")
    undefined(editor, "committed")
    editor.until(lambda: editor.statusline() == "AI review: 1 important · branch against main")

    def review(words):
        editor.type(f"AIReview {words}")
        editor.until(lambda: scopes[words] in editor.status()["details"] and not editor.status().get("stage"))
        return [(each["file"], each["title"].split("`")[1]) for each in editor.status()["findings"]]

    scopes = {"worktree": "working tree ·", "file": "working tree in a.py", "staged": "staged", "commit": "commit "}
    repo.write({"b.py": "y = behind_its_back\n", "gone.py": None})
    editor.keys("ccx = unsaved<Esc>")
    assert review("worktree") == [("a.py", "unsaved"), ("b.py", "behind_its_back")]
    assert "in 3 files" in editor.status()["message"]
    assert review("file") == [("a.py", "unsaved")]
    repo.git("add", "b.py")
    assert review("staged") == [("b.py", "behind_its_back")]
    editor.keys("dd")
    assert review("commit") == [("a.py", "committed")]

    editor.type("only | AIReview list")  # the commit's code is in no file, so it is shown in a read-only copy
    editor.until(editor.quickfix)
    editor.keys("<CR>")
    editor.until(
        lambda: (
            editor.lines() == ["x = committed", "kept = 1"] and editor.lua("return #vim.lsp.get_clients({ bufnr = 0 })")
        )
    )
    editor.keys("K")
    editor.sees("built-in check")

    editor.type("AIReview scope")
    editor.pick("Unpushed")
    editor.sees("upstream")


def test_opening_a_file_does_not_change_it(repo, start_neovim):
    files = {"empty.py": b"", "bom.py": b"\xef\xbb\xbfx = 1\n", "dos.py": b"x = 1\r\n", "unended.py": b"x = 1"}
    files |= {"latin.txt": b"caf\xe9\n", "mixed.txt": b"a\r\nb\n", "image.png": b"\x89PNG\r\n\0\xff\xfe"}
    repo.change(files, {"a.py": "x = missing\n"})
    editor = start_neovim(repo.root, "-p", "a.py", *files, "unwritten.py", variables=CHECKS)
    editor.type("AIReview")
    editor.reaches("complete")
    assert editor.status()["message"].startswith("1 important in 1 file."), editor.status()

    editor.type("silent saveas b.py")
    editor.type("AIReview")
    editor.until(lambda: [each["file"] for each in editor.status()["findings"]] == ["a.py", "b.py"])
    undefined(editor, "missing")


@pytest.mark.skipif(sys.platform != "linux", reason="gh takes a private CA from a variable only on Linux")
def test_browsing_a_pull_request_and_leaving_it(repo, start_neovim, tmp_path):
    need("gh")
    repo.commit({"a.py": "x = 1\n"})
    with Forge("github", tmp_path / "forge", repo.env) as forge:
        forge.propose(repo, {"a.py": "x = theirs\n"})
        repo.git("remote", "add", "origin", f"{forge.site()}.git")
        repo.write({"a.py": "x = mine\n"}).review(env=CHECKS)
        editor = start_neovim(repo.root, "a.py", variables=CHECKS)
        undefined(editor, "mine")

        for words in ("pr", "pr #7"):
            editor.type(f"AIReview {words}")
            if words == "pr":
                editor.pick("#7 Simplify the prices")
            editor.until(lambda: "1 important · request " in editor.statusline())
            editor.shows()
            editor.type("AIReview checkout")
            undefined(editor, "theirs")
            checkout = editor.lua("return vim.fn.getcwd()")
            assert editor.lines() == ["x = theirs"] and checkout != str(repo.root)
            editor.keys("$K")
            editor.sees("built-in check")

            editor.type("AIReview leave")
            undefined(editor, "mine")
            editor.until(lambda gone=checkout: not os.path.exists(gone))
            assert editor.lua("return vim.fn.getcwd()") == str(repo.root)
            assert checkout not in str(editor.lua("return vim.fn.getbufinfo()"))
            editor.until(lambda: editor.quickfix() == [("a.py", 1, "Undefined name `mine`")])


@pytest.mark.parametrize("file", [[], ["notes.txt"]], ids=["no file", "a file"])
def test_a_folder_that_is_no_repository(start_neovim, tmp_path, file):
    (tmp_path / "notes.txt").write_text("A note.\n")
    editor = start_neovim(tmp_path, *file)
    editor.type("AIReview")
    editor.sees("is not in a git work tree")
    editor.type("AIReview list")
    editor.sees("This is not a git repository.")


def test_a_repository_cannot_supply_the_server_or_python(repo, start_neovim, tmp_path):
    repo.change({"a.py": "x = 1\n"}, {"a.py": "x = missing\n"}).review(env=CHECKS)
    for name in ("review-lsp", "uv", "python3", "git"):
        for folder in (repo.root, repo.root / ".venv" / "bin"):
            script(folder / name, f'echo "$0" > "{tmp_path}/ran"')
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked" / "review-lsp").symlink_to(repo.root / "review-lsp")
    planted = os.pathsep.join([".", f"{repo.root}/.venv/bin", f"{tmp_path}/linked"])

    editor = start_neovim(repo.root, "a.py", variables={"PATH": planted})
    editor.type("AIReview")
    editor.pick("Install it")
    editor.sees("needs uv, or Python 3.11 or later")

    path = os.pathsep.join([planted, str(tmp_path / "bin"), repo.env["PATH"]])
    editor = start_neovim(tmp_path, repo.root / "a.py", variables={"PATH": path})
    undefined(editor, "missing")
    assert not (tmp_path / "ran").exists()


def test_a_failed_install_and_a_server_of_another_version_say_so(repo, start_neovim, tmp_path):
    script(tmp_path / "bin" / "uv", "echo 'error: No space left on device' >&2; exit 2")
    editor = start_neovim(repo.root, init=LOAD)
    editor.type("AIReview install")
    editor.sees("could not be installed: error: No space left on device")

    newer = shutil.copytree(PLUGIN, tmp_path / "newer")
    source = newer / "lua" / "review-lsp" / "server.lua"
    source.write_text(source.read_text().replace("PROTOCOL = 1", "PROTOCOL = 999"))
    editor = start_neovim(repo.root, init=f"vim.opt.runtimepath:append([[{newer}]])")
    editor.type("AIReview restart")
    editor.sees("Upgrade the server")


def test_completion_wrong_input_health_and_help(repo, start_neovim):
    editor = start_neovim(repo.root, variables=CHECKS)

    def completed(line):
        return editor.lua("return vim.fn.getcompletion(..., 'cmdline')", f"AIReview {line}")

    assert completed("c") == ["cancel", "checkout", "clear", "commit", "copy", "copy-all"]
    assert completed("staged depth=") == ["depth=deep", "depth=fast", "depth=standard"]
    assert (completed("pr 3 n"), completed("copy "), completed("ask ")) == (["no-local"], ["prompt"], [])
    manual = (PLUGIN / "doc" / "review-lsp.txt").read_text("utf-8")
    assert [word for word in completed("") if word not in manual] == []

    editor.type("AIReview lsit")
    editor.sees("does not know `lsit`")
    editor.type("AIReview clear all")
    editor.sees("takes no argument")
    editor.lua("vim.g.review_lsp = { depth = 'fast' }")
    editor.type("AIReview")
    editor.sees("has no option `depth`")
    assert not editor.process.children()

    editor.lua("vim.g.review_lsp = nil; vim.o.cmdheight = 5; vim.cmd('silent checkhealth review-lsp')")
    health = "\n".join(editor.lines())
    assert "review-lsp serve" in health and "checks" in health and "ERROR" not in health, health
    editor.lua("require('review-lsp').setup({ settings = { depth = 'shallow' } })")
    editor.sees("editor settings: `depth`")


def test_the_documented_vim_pack_recipe_and_the_help_tags(env, start_neovim, tmp_path):
    origin = Repo(tmp_path / "origin", env)
    shutil.copytree(PLUGIN, origin.root / "editors" / "neovim")
    origin.commit()
    editor = start_neovim(tmp_path, init="")
    doc = origin.root / "editors" / "neovim" / "doc"
    editor.lua("vim.cmd.helptags(...)", str(doc))
    assert origin.git("status", "--porcelain") == "", "Run :helptags editors/neovim/doc"
    if not editor.lua("return vim.pack ~= nil"):
        pytest.skip("vim.pack came with Neovim 0.12")

    recipe = documented("README.md", "lua", "vim.pack.add").replace("URL", origin.uri())
    editor.lua("vim.fn.confirm = function() return 1 end; vim.o.cmdheight = 10;" + recipe)
    editor = start_neovim(tmp_path, init=recipe)
    editor.type("AIReview cancel")
    editor.sees("No review is running.")
    editor.type("help :AIReview")
    editor.sees("review-lsp.txt")
