"""One provider, its real runtime and a scripted model."""

import asyncio
import contextlib
import os

import psutil
import pytest

from review_lsp.config import Configuration, Layer
from review_lsp.core.tools import ToolSpec
from review_lsp.providers import open_provider, survey
from review_lsp.providers.protocol import Persona, ProviderError, Task

RUNTIMES = ("claude", "codex", "codex-plain", "api", "api-responses", "api-chat")
PROGRAMS = ("claude", "codex")


def on(*runtimes):
    return pytest.mark.parametrize("runtime", runtimes)


def _object(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


_TEXT, _NUMBER = {"type": "string"}, {"type": "integer"}
_FIX = {"anyOf": [_object(["text"], text=_TEXT), {"type": "null"}], "default": None}
PERSONA = Persona(
    system="You review code.",
    tools=(
        ToolSpec("read", "Read a file.", _object(["path"], path=_TEXT, first=_NUMBER)),
        ToolSpec("grep", "Search.", _object(["pattern"], pattern=_TEXT)),
    ),
    schema=_object(
        findings={"type": "array", "items": _object(["title"], title=_TEXT, line=_NUMBER, fix=_FIX)},
        verdict={"type": ["string", "null"]},
    ),
    streamed="findings",
)
FINDINGS = [{"title": 'a "quoted" } brace', "line": 1}, {"title": "naïve 💥", "fix": {"text": "x\n"}}]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def settings_with(**values):
    return Configuration.load(Layer("the test", values)).settings()


def availability(name, **values):
    return next(found for found in survey(settings_with(**values)) if found.name == name)


async def echo(name, arguments):
    return f"{name} of {next(iter(arguments.values()), None)}"


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


class Bench:
    def __init__(self, runtime, model):
        self.runtime, self.model = runtime, model
        self.provider = None
        self.events = []
        self._others = set(psutil.Process().children())
        os.environ.update(model.env(runtime))

    def open(self, **values):
        found = availability(self.runtime.partition("-")[0], **values)
        assert found.connection, found.advice
        self.connection = found.connection
        self.provider = open_provider(self.connection, settings_with(**values), PERSONA)

    def start(self, call_tool=echo, shared=("The diff.",), instruction="Find bugs."):
        if not self.provider:
            self.open()
        return self.provider.run(Task(self.connection.model, shared, instruction), call_tool)

    async def run(self, *replies, **task):
        """The model gives the replies in turn, and then repeats the last."""
        if replies:
            queue = list(replies)
            self.model.script = lambda request: queue.pop(0) if len(queue) > 1 else queue[0]
        self.events = []
        async with asyncio.timeout(30), contextlib.aclosing(self.start(**task)) as events:
            async for event in events:
                self.events.append(event)
        return self.events[-1].value

    async def failure(self, *replies, **task):
        with pytest.raises(ProviderError) as caught:
            await self.run(*replies, **task)
        assert "\n" not in str(caught.value)
        return caught.value

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def children(self):
        return set(psutil.Process().children()) - self._others

    def runtimes(self):
        return {child for child in self.children() if child.name().startswith(self.runtime)}

    async def close(self):
        if self.provider:
            await self.provider.close()
