"""A failing service or runtime fails fast, and says what to do."""

import asyncio
import socket

import pytest

from review_lsp.providers.protocol import Fault, Spent, Waiting
from tests.providers.harness import PROGRAMS, RUNTIMES, on, until
from tests.support.model import KEY, Answer, Calls, Cut, Stall, Status

DISTINCT = [runtime for runtime in RUNTIMES if runtime != "codex-plain"]
SOON = {"Retry-After": "1"}


@on(*DISTINCT)
async def test_a_refusal_fails_at_once_with_its_own_fault(bench):
    cases = [
        (Status(401, f"Incorrect API key provided: {KEY}"), Fault.AUTH, "_API_KEY"),
        (Status.quota(), Fault.QUOTA, "credit"),
        (Status.overflow(), Fault.OVERFLOW, "context_tokens"),
        (Status.unknown_model(), Fault.MODEL, "--model"),
        (Status(429, headers={"Retry-After": "3600"}), Fault.BUSY, "too long"),
        (Status(400, f"No.\n\x1b[2J{KEY}"), Fault.REJECTED, "No."),
    ]
    for reply, fault, words in cases:
        error = await bench.failure(reply)
        assert (error.fault, error.retry_after, bench.of(Waiting)) == (fault, None, []), error
        assert words in str(error)
        assert KEY not in str(error)
        assert str(error).isprintable()


@on(*DISTINCT)
async def test_a_busy_service_is_waited_for_and_the_conversation_kept(bench):
    answer = await bench.run(Calls([("read", {"path": "a"})]), Status(429, headers=SOON), Answer({}))
    assert answer == {}
    assert [waiting.seconds >= 1 for waiting in bench.of(Waiting)] == [True]
    assert bench.model.requests[-1].results == ["read of a"]


@on("claude", "codex", "api")
async def test_retries_are_few_and_not_left_to_the_caller_as_well(bench):
    error = await bench.failure(Status(529))
    assert (error.fault, error.retry_after) == (Fault.BUSY, None)
    assert (len(bench.model.requests), len(bench.of(Waiting))) == (3, 2)


@on(*DISTINCT)
async def test_a_cut_stream_may_be_retried_and_earlier_calls_count(bench):
    error = await bench.failure(Calls([("read", {"path": "a"})]), Cut())
    assert error.fault == Fault.CONNECTION
    assert error.retry_after is not None
    assert bench.of(Spent)[0].usage.input_tokens > 0
    assert len(bench.model.requests) == 2


@on(*DISTINCT)
async def test_a_stall_is_bounded(bench):
    bench.open(stall_seconds=0.5)
    error = await bench.failure(Stall())
    assert error.fault == Fault.CONNECTION
    assert "stall_seconds" in str(error)


@on("claude")
async def test_a_slow_tool_is_no_stall(bench):
    async def slow(name, arguments):
        await asyncio.sleep(2.2)
        return "late"

    bench.open(stall_seconds=2)
    assert await bench.run(Calls([("read", {})]), Answer({}), call_tool=slow) == {}


@on("claude", "codex", "api", "api-chat")
async def test_an_endpoint_that_does_not_listen(bench):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        bench.open(base_url=f"http://127.0.0.1:{unused.getsockname()[1]}", stall_seconds=5)
        error = await bench.failure()
    assert error.fault == Fault.CONNECTION
    assert "base_url" in str(error)


@on(*PROGRAMS)
async def test_a_killed_runtime(bench):
    failure = asyncio.create_task(bench.failure(Stall()))
    await until(lambda: bench.model.requests)
    for child in bench.runtimes():
        child.kill()
    error = await failure
    assert error.fault == Fault.RUNTIME
    assert error.retry_after is not None


@on(*PROGRAMS)
@pytest.mark.skipif("os.name == 'nt'")
async def test_a_runtime_that_refuses_an_option_is_not_run_without_it(bench, tmp_path):
    program = tmp_path / "old"
    program.write_text(f"#!/bin/sh\necho >> '{tmp_path}/starts'\necho 'error: unknown option' >&2\nexit 2\n")
    program.chmod(0o755)
    bench.open(**{f"{bench.runtime}_path": str(program)})
    error = await bench.failure()
    assert (error.fault, error.retry_after) == (Fault.RUNTIME, None)
    assert "unknown option" in str(error)
    assert (tmp_path / "starts").read_text() == "\n"
