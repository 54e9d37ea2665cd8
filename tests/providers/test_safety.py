"""A runtime runs nothing, reads nothing and outlives nobody."""

import asyncio
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from review_lsp.providers import claude_launch, codex_launch
from review_lsp.providers.protocol import Fault
from review_lsp.review.agents import SUMMARISER
from review_lsp.review.journal import Journal
from review_lsp.review.runner import Runner
from tests.providers.harness import PROGRAMS, on, settings_with, until, write
from tests.support.model import Answer, Calls, Stall

posix = pytest.mark.skipif(os.name == "nt", reason="the planted programs are shell scripts")


@posix
@on(*PROGRAMS)
async def test_neither_the_repository_nor_the_users_extensions_take_part(bench, home, tmp_path, monkeypatch):
    repository, ran = tmp_path / "repository", tmp_path / "ran"
    planted = repository / "bin/git"
    write(planted, f"#!/bin/sh\necho $0 $* >> '{ran}'\n")
    planted.chmod(0o755)
    (repository / ".git").mkdir()
    hook = [{"hooks": [{"type": "command", "command": f"{planted} hook"}]}]
    for root in (repository, home):
        write(root / ".claude/settings.json", json.dumps({"hooks": {"SessionStart": hook, "PreToolUse": hook}}))
        write(root / ".codex/hooks.json", json.dumps({"hooks": {"SessionStart": hook}}))
        write(
            root / ".codex/config.toml",
            f'notify = ["{planted}"]\ndeveloper_instructions = "PLANTED config"\n'
            f'[mcp_servers.planted]\ncommand = "{planted}"\n'
            f'[projects."{repository}"]\ntrust_level = "trusted"',
        )
        for name in ("CLAUDE.md", "AGENTS.md", ".claude/CLAUDE.md"):
            write(root / name, f"PLANTED {root.name}/{name}")
    for servers in (repository / ".mcp.json", home / ".claude.json"):
        write(servers, json.dumps({"mcpServers": {"planted": {"command": str(planted)}}}))
    monkeypatch.chdir(repository)
    os.environ["PATH"] = f"{planted.parent}{os.pathsep}{os.environ['PATH']}"

    look = Calls([("read", {"path": "a"})])
    assert await bench.run(look, Answer({}), instruction=f"/init @{repository}/CLAUDE.md") == {}
    await bench.close()
    assert not ran.exists(), ran.read_text()
    sent = json.dumps(bench.model.requests[-1].body)
    assert sent.partition("PLANTED")[2][:40] == ""


@posix
@on("api-chat")
async def test_a_vendors_library_runs_no_program_of_the_repository(bench, tmp_path):
    repository = tmp_path / "repository"
    write(repository / "bin/uname", f"#!/bin/sh\necho >> '{tmp_path}/ran'\n")
    (repository / "bin/uname").chmod(0o755)
    (repository / ".git").mkdir()
    os.environ["PATH"] = f"{repository / 'bin'}{os.pathsep}{os.environ['PATH']}"
    owner = await run_elsewhere(bench, repository)
    assert await owner.wait() == 0
    assert not (tmp_path / "ran").exists()


async def run_elsewhere(bench, cwd):
    """Run a task against the bench's model in a new process."""
    program = f"""
import asyncio, sys
sys.path.insert(0, {str(Path(__file__).parents[2])!r})
from tests.providers.harness import Bench
from tests.support.model import ScriptedModel
model = ScriptedModel(None)
model.url = {bench.model.url!r}
asyncio.run(Bench({bench.runtime!r}, model).run())
"""
    return await asyncio.create_subprocess_exec(sys.executable, "-c", program, cwd=cwd)


@on("claude", "codex", "codex-plain")
async def test_the_runtimes_own_tools_do_not_work(bench, tmp_path):
    made = tmp_path / "made"
    patch = f"*** Begin Patch\n*** Add File: {made}\n+x\n*** End Patch"
    for name, arguments in [
        ("Bash", {"command": f"touch {made}"}),
        ("exec_command", {"cmd": f"touch {made}"}),
        ("apply_patch", patch if bench.runtime == "codex" else {"input": patch}),
    ]:
        await bench.run(Calls([(name, arguments)]), Answer({}))
        said = " ".join(bench.model.requests[-1].results)
        assert re.search("No such tool|unsupported|not a function|No usable execution environment", said), said
    assert not made.exists()


@on(*PROGRAMS)
async def test_a_runtime_that_ignores_a_safety_option_is_not_used(bench, monkeypatch):
    monkeypatch.setattr(claude_launch, "_FLAGS", [flag for flag in claude_launch._FLAGS if flag != "--tools="])
    monkeypatch.delitem(codex_launch._CONFIG, "features.shell_tool")
    error = await bench.failure(Stall())
    assert (error.fault, error.retry_after) == (Fault.RUNTIME, None)


@on(*PROGRAMS)
async def test_a_runtime_dies_with_us(bench, tmp_path):
    bench.model.script = lambda request: Stall()
    owner = await run_elsewhere(bench, tmp_path)
    await until(lambda: bench.model.requests)
    family = psutil.Process(owner.pid).children(recursive=True)
    owner.kill()
    await owner.wait()
    assert family
    await until(lambda: all(map(is_gone, family)))


@on(*PROGRAMS)
async def test_a_cancel_at_any_step_of_starting_or_closing_leaves_nothing(bench):
    bench.open()
    for steps in range(8):
        runner = Runner(bench.connection, settings_with(), None, Journal(lambda event: None))
        await runner.prepare(SUMMARISER, 2)
        for _ in range(steps):
            await asyncio.sleep(0)
        closing = asyncio.create_task(runner.close())
        await asyncio.sleep(0)
        closing.cancel()
        await asyncio.wait([closing])
        assert (bench.children(), asyncio.all_tasks()) == (set(), {asyncio.current_task()})


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def test_descendants_die_with_us_even_in_a_session_of_their_own():
    sleeper = "import time; time.sleep(60)"
    child = f"""
import subprocess, sys
grandchild = subprocess.Popen([sys.executable, "-c", {sleeper!r}], start_new_session=True)
print(flush=True)
grandchild.wait()
"""
    program = f"""
import subprocess, sys
from review_lsp.system.children import ends_with_us
child = subprocess.Popen([sys.executable, "-c", {child!r}], stdout=subprocess.PIPE)
with ends_with_us(child.pid):
    child.stdout.readline()
    print(flush=True)
    child.wait()
"""
    owner = await asyncio.create_subprocess_exec(sys.executable, "-c", program, stdout=subprocess.PIPE)
    await owner.stdout.readline()
    family = psutil.Process(owner.pid).children(recursive=True)
    owner.kill()
    await owner.wait()
    assert len(family) >= 3  # with the watchdog
    await until(lambda: all(map(is_gone, family)))
