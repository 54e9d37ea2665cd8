"""What every provider does when all goes well, or when the model is at fault."""

import asyncio
import json
import threading

import pytest

from review_lsp.providers.protocol import Answered, Item, Launched, Responding, Spent
from tests.providers.harness import FINDINGS, PERSONA, PROGRAMS, on, until
from tests.support.model import KEY, Answer, Calls, Prose, Stall, Tokens

LOOK = Calls([("read", {"path": "a.py"}), ("grep", {"pattern": "x"})])


async def test_a_conversation(bench, home, caplog):
    both = asyncio.Barrier(2)

    async def call_tool(name, arguments):
        await both.wait()  # passes only if the calls run in parallel
        return f"{name} got {json.dumps(arguments)}"

    bench.model.tokens = lambda request, output: Tokens(1000 + request.turn, 50, cached=600)
    answer = await bench.run(LOOK, Answer({"findings": FINDINGS}), call_tool=call_tool, shared=("One", "Two"))
    await bench.close()

    assert answer == {"findings": FINDINGS}
    assert [type(event) for event in bench.events[:2]] == [Launched, Responding]
    assert [len(bench.of(kind)) for kind in (Responding, Answered)] == [1, 1]
    assert KEY not in bench.events[0].command
    assert [item.value for item in bench.of(Item)] == FINDINGS
    usages = [spent.usage for spent in bench.of(Spent)]
    assert [(u.calls, u.input_tokens, u.cached_tokens, u.output_tokens) for u in usages] == [
        (1, 1000, 600, 50),
        (1, 1001, 600, 50),
    ]
    first, second = bench.model.requests
    assert (first.turn, second.turn) == (0, 1)
    assert PERSONA.system in first.system
    assert first.prompt.split() == ["One", "Two", "Find", "bugs."]
    assert sorted(first.tools) == ["grep", "read"]
    assert sorted(second.results) == ['grep got {"pattern": "x"}', 'read got {"path": "a.py"}']
    assert bench.model.strays == []
    assert bench.children() == set()
    assert list((home / "tmp").iterdir()) == []
    assert caplog.text == ""


async def test_an_item_comes_while_the_next_is_being_written(bench):
    pause = threading.Event()
    run = asyncio.create_task(bench.run(Answer({"findings": FINDINGS}, pause=pause)))
    await until(lambda: bench.of(Item) or run.done())
    assert [item.value for item in bench.of(Item)] == FINDINGS[:1]
    pause.set()
    await run
    assert [item.value for item in bench.of(Item)] == FINDINGS


async def test_a_wrong_answer_is_passed_up_and_not_retried(bench):
    wrong = {"findings": [{"line": "ten"}, 7, FINDINGS[0]], "surplus": 1}
    assert await bench.run(Answer(wrong)) == wrong
    assert [item.value for item in bench.of(Item)] == wrong["findings"]
    broken = '{"findings": [{"title": "whole"}, {"title": oops'
    assert await bench.run(Answer(broken)) == broken
    assert [item.value for item in bench.of(Item)] == [{"title": "whole"}]
    assert await bench.run(Prose("Looks good to me.")) == "Looks good to me."
    await bench.close()
    assert len(bench.model.requests) == 3


@on("claude")
async def test_no_call_follows_a_broken_answer_even_if_the_consumer_is_slow(bench):
    bench.model.script = lambda request: Answer('{"findings": oops')
    async for event in bench.start():
        if isinstance(event, Responding):
            await asyncio.sleep(0.5)
    assert len(bench.model.requests) == 1


async def test_tools_get_unchecked_arguments_and_long_results_arrive_whole(bench):
    long = "".join(f"{number}: a line of code\n" for number in range(6000)) + "end"
    calls = []

    async def call_tool(name, arguments):
        calls.append(arguments)
        return long

    await bench.run(Calls([("read", {"first": "x"})]), Answer({}), call_tool=call_tool)
    assert calls == [{"first": "x"}]
    assert [len(result) for result in bench.model.requests[-1].results] == [len(long)]
    assert bench.model.strays == []


async def test_an_exception_from_a_tool_ends_the_task(bench):
    async def call_tool(name, arguments):
        raise LookupError("over budget")

    with pytest.raises(LookupError, match="over budget"):
        await bench.run(LOOK, call_tool=call_tool)
    await bench.close()
    assert len(bench.model.requests) == 1


async def test_cancelling_drops_the_model_call(bench):
    run = asyncio.create_task(bench.run(Stall()))
    await until(lambda: bench.model.requests)
    run.cancel()
    await until(bench.model.abandoned.is_set)
    await until(lambda: not bench.children())
    assert len(bench.model.requests) == 1


async def test_closing_the_generator_drops_the_model_call(bench):
    bench.model.script = lambda request: Stall()
    events = bench.start()
    while not isinstance(await anext(events), Responding):
        pass
    await until(lambda: bench.model.requests)
    await events.aclose()
    await until(bench.model.abandoned.is_set)
    assert len(bench.model.requests) == 1


async def test_tasks_in_parallel_stay_apart_on_a_loop_in_another_thread(bench):
    async def one(word):
        return [event async for event in bench.start(instruction=word)][-1].value

    async def both():
        try:
            return await asyncio.gather(one("left"), one("right"))
        finally:
            await bench.close()
            bench.provider = None

    bench.model.script = lambda request: Answer({"verdict": request.prompt.split()[-1]})
    assert await asyncio.to_thread(asyncio.run, both()) == [{"verdict": "left"}, {"verdict": "right"}]


@on(*PROGRAMS)
async def test_prepared_runtimes_send_nothing_and_are_used(bench):
    bench.open()
    bench.provider.prepare(bench.connection.model, 2)
    bench.provider.prepare(bench.connection.model, 2)
    await until(lambda: len(bench.runtimes()) == 2)
    prepared, serving = bench.runtimes(), []
    assert bench.model.requests == []
    bench.model.script = lambda request: serving.append(bench.runtimes()) or Answer({})
    await bench.run()
    assert serving == [prepared]
    await bench.close()
    assert bench.children() == set()


@on("claude", "api")
async def test_cache_marks_fit_the_limit_and_end_the_shared_prefix(bench):
    await bench.run(LOOK, LOOK, Answer({}), shared=("One", "Two"))
    await bench.run(Answer({}), shared=("One",), instruction="Another role.")
    *longer, shorter = (request.body for request in bench.model.requests)
    for body in longer:
        assert json.dumps(body).count('"cache_control"') <= 4
        assert "cache_control" in body["messages"][0]["content"][1]
    assert "cache_control" in json.dumps(longer[-1]["messages"][-1])
    assert "cache_control" in shorter["messages"][0]["content"][0]
    assert (shorter["system"], shorter["tools"]) == (longer[0]["system"], longer[0]["tools"])
