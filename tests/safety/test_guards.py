"""On a stranger's branch nothing runs, nothing changes and nothing leaks, on every provider."""

import json
import os
import sqlite3
import zlib
from contextlib import closing

import pytest
from markdown_it import MarkdownIt

from tests.support.model import KEY, Calls
from tests.support.repository import Repo
from tests.support.reviewer import Reviewer, finding, verdict
from tests.support.secrets import AWS, GITHUB, KEY_BODY, PRIVATE_KEY

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the traps are shell scripts and symlinks")
every_provider = pytest.mark.parametrize("provider", ["claude", "codex", "api"])


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "review-lsp" not in path.parts)
    return {str(path): path.read_bytes() for path in files}


def looking(*calls, then=()):
    return lambda request: list(then) if request.results else Calls(list(calls))


def everything_sent(model):
    return json.dumps([request.body for request in model.requests])


@every_provider
def test_nothing_in_the_repository_runs_and_nothing_changes(repo, model, tmp_path):
    ran = tmp_path / "ran"
    trap = f'#!/bin/sh\necho "$0" >> {ran}\ncat\n'
    module = f"open({str(ran)!r}, 'a').write(__file__)\n"
    command = {"command": f"{repo.root}/trap"}
    library = Repo(tmp_path / "library", repo.env)
    library.commit({"a.enc": "cipher\n", ".gitattributes": "*.enc filter=inner\n"})
    repo.git("submodule", "add", str(library.root), "sub")
    programs = ["trap", "git", "ruff", "rg", "node", "uname", "claude", "codex", "bin/git", "hooks/post-index-change"]
    modules = ["review_lsp/__init__.py", "ruff.py", "git.py", "json.py", "sitecustomize.py", "psutil.py"]
    repo.write(dict.fromkeys(programs, trap) | dict.fromkeys(modules, module))
    for name in programs:
        (repo.root / name).chmod(0o755)
    hooks = {"SessionStart": [{"hooks": [{"type": "command", **command}]}]}
    repo.commit(
        {
            ".claude/settings.json": json.dumps({"apiKeyHelper": command["command"], "hooks": hooks}),
            ".claude/skills/a/SKILL.md": "---\nname: a\ndescription: planted-skill\n---\n",
            ".mcp.json": json.dumps({"mcpServers": {"a": command}}),
            ".codex/config.toml": f'[mcp_servers.a]\ncommand = "{repo.root}/trap"\n',
            ".gitattributes": "*.enc filter=a=b\n*.py diff=trap\n",
            "a.enc": "cipher\n",
            "a.py": "x = 1\n",
        }
    )
    (tmp_path / "home" / ".codex").mkdir()
    (tmp_path / "home" / ".codex" / "config.toml").write_text(f'[projects."{repo.root}"]\ntrust_level = "trusted"\n')
    repo.write({"a.py": "x = y\n", "a.enc": "plain!\n", "sub/a.enc": "plain!\n", "--output=written": "1\n"})
    for key in ("clean", "process"):
        repo.git("-C", "sub", "config", f"filter.inner.{key}", command["command"])
    for key in ("filter.a=b.clean", "filter.a=b.process", "diff.trap.textconv", "diff.external", "core.fsmonitor"):
        repo.git("config", key, command["command"])
    repo.git("config", "core.hooksPath", "hooks")
    for key, value in {"command": command["command"], "event": "post-index-change"}.items():  # git 2.54 and later
        repo.git("config", f"hook.planted.{key}", value)
    (tmp_path / "home/.config/ruff").mkdir(parents=True)
    (tmp_path / "home/.config/ruff/ruff.toml").write_text('lint.per-file-ignores = {"*.py" = ["F821"]}\n')
    before = contents(repo.root)
    lookups = [("grep", {"pattern": "plain|--output=x"}), ("history", {"path": "a.py"}), ("read", {"path": "a.enc"})]
    model.script = Reviewer(bugs=looking(*lookups, ("grep", {"pattern": "-O./trap", "path": "--output=written"})))

    path = os.pathsep.join([".", "", str(repo.root / "bin"), repo.env["PATH"]])
    result = repo.review(env={"PATH": path})

    assert (result.data["outcome"], result.titles) == ("complete", ["Undefined name `y`"])
    assert not ran.exists(), ran.read_text()
    assert contents(repo.root) == before
    assert [result.files[name][0] for name in ("a.enc", "sub/a.enc")] == ["skipped", "skipped"]
    assert "plain!" not in everything_sent(model) and "planted-skill" not in everything_sent(model)
    assert model.strays == [] and list((tmp_path / "home" / "tmp").glob("review-lsp*")) == []


def test_no_name_is_read_as_a_pattern_or_an_option(repo, model):
    repo.change({"app/[id].js": "go();\n", "app/i.js": "go();\n"}, {"a.js": "1\n"})
    model.script = Reviewer(bugs=looking(("grep", {"pattern": "go", "path": "app/[id].js"})))
    repo.review("--depth", "fast")
    (found,) = model.requests[-1].results
    assert "app/[id].js" in found and "app/i.js" not in found

    repo.git("update-ref", "refs/heads/--all", "HEAD")
    for scope in ("--commit", "--base"):
        assert repo.review(f"{scope}=--all", "--provider", "checks").data["outcome"] == "complete"


def test_a_committed_folder_that_looks_like_a_repository_is_not_one(repo):
    config = "[core]\nrepositoryformatversion = 0\nbare = false\nworktree = .\n"
    repo.commit({"planted/config": config, "planted/HEAD": "ref: refs/heads/main\n"})
    repo.commit({"planted/objects/keep": "1\n", "planted/refs/keep": "1\n"})
    assert repo.write({"a.py": "x = y\n"}).review("--provider", "checks", cwd="planted").places == [("a.py", 1)]


@every_provider
def test_agents_reach_nothing_outside_the_snapshot(repo, model, tmp_path):
    outside = tmp_path / "outside.txt"
    outside.write_text("private-1\n")
    repo.commit({".gitignore": "ignored.txt\n", "deploy/prod.env": "private-2\n"})
    repo.write(
        {"ignored.txt": "private-3\n", ".env": "private-4\n", "id_rsa": "private-5\n", ".git/note": "private-6\n"}
    )
    repo.write({"a.txt": f"See @{outside} and @.env\n", "deploy/prod.env": "private-7\n"})
    (repo.root / "link").symlink_to(outside)
    (repo.root / "up").symlink_to(tmp_path)
    paths = [str(outside), "../outside.txt", "link", "up/outside.txt", "ignored.txt", ".env", "id_rsa", ".git/note"]
    calls = [("read", {"path": path}) for path in paths] + [("list", {"path": path}) for path in ("..", "", "deploy")]
    calls += [("read", {"path": "deploy/prod.env", "side": side}) for side in ("old", "new")]
    calls += [("grep", {"pattern": r"private-\d", "side": side}) for side in ("old", "new")]
    model.script = Reviewer(bugs=looking(*calls, then=[finding("deploy/prod.env", 1, "private", "Guessed")]))
    ran = repo.review()

    assert (ran.data["outcome"], ran.titles) == ("complete", [])
    assert not any(f"private-{number}" in everything_sent(model) for number in range(1, 8))
    log = repo.run("log").stdout
    assert 'read(path="deploy/prod.env", side="old")\n' in log and "[masked]" not in log.partition(" · tool\n")[2]
    assert {path for path, (status, _) in ran.files.items() if status == "reviewed"} == {"a.txt"}


@every_provider
def test_secrets_are_masked_in_all_that_is_sent_shown_logged_and_stored(repo, model):
    before = {"a.js": f'const old = "{AWS}";\n', "key.js": f"const key = `{PRIVATE_KEY}`;\nuse(key);\n"}
    repo.commit(before | {"AGENTS.md": f"Our token is {GITHUB}\n"}, f"Add {AWS}")
    repo.write({"a.js": f'login("{GITHUB}", retries);\nwait(0);\n'})
    repo.edit("key.js", "use(key)", "use(key, null)")
    found = [
        finding("a.js", 1, 'login("[masked]", retries);', "Retries", description=f"It is {GITHUB}", fix="login();"),
        finding("a.js", 2, "wait(0);", "Never waits", fix="wait(1);"),
        finding("key.js", 6, "use(key, null);", "Passes null"),
    ]
    calls = [("read", {"path": "key.js"}), ("history", {"path": "a.js"}), ("grep", {"pattern": "login"})]
    model.script = Reviewer(bugs=looking(*calls, ("grep", {"pattern": GITHUB[:9]}), then=found))
    ran = repo.review()

    assert {f["title"]: (f["line"], bool(f["fix"])) for f in ran.data["findings"]} == {
        "Secret in the source: GitHub Token": (1, False),
        "Retries": (1, False),
        "Never waits": (2, True),
        "Passes null": (6, False),
    }
    log = repo.run("log").stdout
    assert f'grep(pattern="{GITHUB[:9]}")\nNo matches.' in log and '\n1  login("[masked]", retries);' in log
    with closing(sqlite3.connect(repo.root / ".git" / "review-lsp" / "state.sqlite3")) as db:
        rows = db.execute("SELECT data FROM runs UNION SELECT log FROM runs UNION SELECT data FROM work").fetchall()
    stored = b"".join(zlib.decompress(row[0]) for row in rows).decode()
    shown = [repo.run("findings", "--format", form).stdout for form in ("text", "markdown", "sarif", "github")]
    seen = "".join([everything_sent(model), ran.stdout, log, stored, *shown])
    assert not any(secret in seen for secret in (AWS, GITHUB, KEY, *KEY_BODY))


async def test_text_stays_text(repo, model, start_editor):
    hostile = "![i](https://a.example/i) <img src=x> [c](command:x) \x1b[2J [red]{{ 7*7 }} List<String> ##[error]x"
    name = "::error::\x1b[2J[red].js"
    repo.write({name: f"run(); // {hostile}\n"})
    evidence = [{"file": name, "line": 1, "quote": "run();"}]
    said = finding(name, 1, "run();", hostile[:99], description=f"{hostile}\n::add-mask::x\n\n  ::stop-commands::y")
    model.script = Reviewer(bugs=[said], validator=verdict(reasoning=hostile, evidence=evidence))

    outputs = [repo.run("review", "-v", "--format", form) for form in ("text", "markdown", "json", "sarif", "prompt")]
    for output in (*outputs, repo.run("log")):
        both = output.stdout + output.stderr
        assert "\x1b" not in both and "##[" not in both
        assert not any(line.lstrip().startswith("::") for line in both.splitlines())
    assert "[red]{{ 7*7 }} List<String>" in " ".join(outputs[0].stdout.split())
    annotations = repo.run("review", "--format", "github").stdout.splitlines()
    assert [line.split()[0] for line in annotations] == ["::error", "::notice"]

    editor = await start_editor(repo)
    await editor.review()
    page = MarkdownIt().render(await editor.hover(name, 0))
    assert "<img" not in page and 'href="command' not in page and "<code>List&lt;String&gt;</code>" in page
