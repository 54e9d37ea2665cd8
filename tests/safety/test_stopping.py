"""However a review is stopped, the spending stops and nothing is left."""

import contextlib
import os
import signal
from pathlib import Path

import psutil
import pytest

from tests.support.editor import until
from tests.support.model import Calls, Stall
from tests.support.reviewer import Reviewer, role_of
from tests.support.shop import DISCOUNT, EMPTY

pytestmark = [
    pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals"),
    pytest.mark.parametrize("provider", ["claude", "codex", "api"]),
]


def alive(processes):
    def running(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False

    return [process for process in processes if running(process)]


def scratch(repo):
    return list(Path(repo.env["TMPDIR"]).glob("review-lsp-tmp-*"))


async def until_stalled(model):
    """One finder has finished with a validated finding; the other is in its second turn."""
    model.script = Reviewer(DISCOUNT, security=lambda request: Stall() if request.results else Calls([("list", {})]))
    await until(lambda: any(role_of(request) == "security" and request.results for request in list(model.requests)))


@pytest.mark.parametrize("how", ["cancel", "shutdown", "closed", "killed"])
async def test_the_server(shop, model, start_editor, how):
    editor = await start_editor(shop)
    await editor.command("run")
    await until_stalled(model)
    await until(lambda: editor.shown("shop/prices.py"))
    server, asked = psutil.Process(editor.process.pid), len(model.requests)
    children = server.children(recursive=True)

    if how == "cancel":
        await editor.command("cancel")
        await until(lambda: editor.ended and not server.children())
    elif how == "shutdown":
        await editor.client.shutdown_session()
    elif how == "closed":
        editor.process.stdin.close()
    else:
        editor.process.kill()
    await until(
        lambda: model.abandoned.is_set() and not alive(children if how == "cancel" else [*children, server]), 15
    )

    assert len(model.requests) == asked
    if how == "killed":
        shop.review("--provider", "checks")
    assert scratch(shop) == []


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
async def test_the_command(shop, model, name):
    with shop.start("review", "--verbose") as process:
        await until_stalled(model)
        assert any("confirmed" in line for line in process.stderr)
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(getattr(signal, name))
        stdout, _ = process.communicate(timeout=30)

    assert process.returncode == 3 and "Review cancelled." in stdout and DISCOUNT["title"] in stdout
    await until(lambda: model.abandoned.is_set() and not alive(children), 15)
    assert scratch(shop) == []

    model.script, asked = Reviewer(EMPTY), len(model.requests)
    assert shop.review().titles == [DISCOUNT["title"]]
    assert [role_of(request) for request in model.requests[asked:]] == ["security"]
