"""The `claude` provider: the Claude Agent SDK's runtime, with our tools and none of its own."""

import asyncio
import importlib
import logging
from collections.abc import AsyncGenerator, AsyncIterator
from typing import TYPE_CHECKING

from review_lsp.config import Settings
from review_lsp.core.tools import Json
from review_lsp.core.usage import Usage
from review_lsp.providers.answer import ANSWER, AnswerReader
from review_lsp.providers.claude_launch import PREFIX, prepare_launch
from review_lsp.providers.faults import LONGEST_WAIT, Faults, is_busy
from review_lsp.providers.pool import Launch, Pool, Session
from review_lsp.providers.process import Process
from review_lsp.providers.protocol import (
    Connection,
    Part,
    Persona,
    Provider,
    ProviderError,
    ProviderEvent,
    Responding,
    Spent,
    Task,
    Waiting,
)

if TYPE_CHECKING:
    from claude_agent_sdk import ClaudeSDKClient, ResultMessage

# An older runtime ignores `verbatim_prompts`, and attaches any file that the diff names after an @.
_OLDEST = (2, 1, 248)

# We report its failures ourselves. With no handler, Python would print them on the terminal too.
logging.getLogger("claude_agent_sdk").addHandler(logging.NullHandler())


def create(connection: Connection, settings: Settings, persona: Persona) -> Provider:
    launch = prepare_launch(settings, persona)
    faults = Faults(connection, launch.secrets)
    return Pool(lambda model: _Session(launch, model, persona, faults, settings.stall_seconds), launch.scratch)


class _Session(Session):
    _client: "ClaudeSDKClient"

    def __init__(self, launch: Launch, model: str, persona: Persona, faults: Faults, stall: float) -> None:
        command = [*launch.command, f"--model={model}"]
        super().__init__(command, Process(command, launch.cwd, launch.variables), faults, stall)
        self._model, self._persona = model, persona
        self._relay: asyncio.Task[None] | None = None

    async def connect(self) -> None:
        await self.process.start()
        # The runtime starts up while the SDK is imported, which takes longer.
        sdk = await asyncio.to_thread(importlib.import_module, "review_lsp.providers.claude_sdk")
        self._client = sdk.make_client(self.process, self._persona, self.use_tool)
        try:
            await self._client.connect()
        except Exception as error:
            raise self.faults.unusable(await self.process.last_words() or str(error)) from None
        self._relay = asyncio.create_task(self._relay_messages())

    async def disconnect(self) -> None:
        if self._relay:
            self._relay.cancel()
        if hasattr(self, "_client"):
            await self._client.disconnect()

    async def converse(self, task: Task) -> AsyncGenerator[ProviderEvent, None]:
        from claude_agent_sdk import AssistantMessage, ResultMessage, StreamEvent, SystemMessage

        await self._client.query(_user_message(task))
        reader = AnswerReader(self._persona.streamed)
        reply: _Reply | None = None
        responded = retried = False
        wait, code = 0.0, ""
        try:
            while True:
                message, wait = await self.receive(wait), 0
                if isinstance(message, StreamEvent):
                    event = message.event
                    if event["type"] == "message_start":
                        if reply:  # the service gave up on it, and the runtime asked again
                            yield reply.spent()
                        reply, retried = _Reply(event["message"], reader), False
                        if not responded:
                            responded = True
                            yield Responding()
                    elif reply:
                        for item in reply.take(event):
                            yield item
                        self.thinking = reply.thinking
                        if reply.stop:
                            whole, reply = reply, None
                            if whole.is_last:
                                self.process.halt()
                            yield whole.spent()
                            if whole.is_last:
                                break
                elif isinstance(message, SystemMessage) and message.subtype == "init":
                    self._check_safety(message.data)
                elif isinstance(message, SystemMessage) and message.subtype == "api_retry":
                    waiting = self._retry(message.data)
                    wait, retried = waiting.seconds, True
                    yield waiting
                elif isinstance(message, AssistantMessage):
                    code = message.error or ""
                elif isinstance(message, ResultMessage):
                    raise self._failure(message, code, retried)
        except Exception:
            self.process.halt()
            if reply:
                yield reply.spent()
            raise
        if whole.stop in ("refusal", "model_context_window_exceeded"):
            raise self.faults.refusal(self._model, None, f"the model stopped: {whole.stop}")
        for last in reader.finish(None if whole.answer_at is not None else "".join(whole.text)):
            yield last

    def _check_safety(self, init: Json) -> None:
        version = str(init.get("claude_code_version"))
        if tuple(int(part) for part in version.split(".")[:3] if part.isdigit()) < _OLDEST:
            raise self.faults.unusable(f"version {version} is too old")
        ours = {PREFIX + name for name in (ANSWER, *(tool.name for tool in self._persona.tools))}
        if differing := ours ^ set(init.get("tools", ())):
            raise self.faults.unusable(f"its tools are not ours: {', '.join(sorted(differing))}")

    def _retry(self, data: Json) -> Waiting:
        """The runtime would repeat any failed request. Only a busy service is worth the wait."""
        status, code, seconds = (
            data.get("error_status"),
            str(data.get("error")),
            data["retry_delay_ms"] / 1000,
        )
        if status is None and code == "unknown":
            raise self.faults.lost("")
        if seconds > LONGEST_WAIT or not (is_busy(status) or code in ("overloaded", "server_error")):
            raise self.faults.refusal(self._model, status, code, code, seconds)
        return Waiting(seconds, f"HTTP {status}" if status else code)

    def _failure(self, result: "ResultMessage", code: str, retried: bool) -> ProviderError:
        detail, status = result.result or "; ".join(result.errors or ()), result.api_error_status
        if not result.is_error or not code:
            return self.faults.died(detail or "it ended its turn without an answer")
        if status is None and code in ("unknown", "server_error"):
            return self.faults.lost(detail)
        # The runtime does not pass on Retry-After, but gives up at once on a long one.
        wait = float("inf") if status == 429 and not retried else None
        return self.faults.refusal(self._model, status, detail, code, wait)

    async def _relay_messages(self) -> None:
        try:
            async for message in self._client.receive_messages():
                self.deliver(message)
        except Exception as error:
            self.deliver(self.faults.died(await self.process.last_words() or str(error)))


class _Reply:
    """One model call, read from the API's own stream events."""

    def __init__(self, message: Json, reader: AnswerReader) -> None:
        self._usage: Json = dict(message.get("usage") or {})
        self._reader = reader
        self._calls_tools = False
        self.text: list[str] = []
        self.answer_at: int | None = None
        self.thinking = False
        self.stop: str | None = None

    @property
    def is_last(self) -> bool:
        return self.answer_at is not None or not self._calls_tools

    def take(self, event: Json) -> list[Part]:
        if event["type"] == "content_block_start":
            block = event["content_block"]
            self.thinking = "thinking" in block["type"]
            self._calls_tools |= block["type"] == "tool_use"
            if block.get("name") in (PREFIX + ANSWER, ANSWER) and self.answer_at is None:
                self.answer_at = event["index"]
                self._reader.begin()
        elif event["type"] == "content_block_delta":
            if event["index"] == self.answer_at:
                return self._reader.feed(event["delta"].get("partial_json", ""))
            self.text.append(event["delta"].get("text", ""))
        elif event["type"] == "message_delta":
            self._usage |= {key: count for key, count in (event.get("usage") or {}).items() if count}
            self.stop = event["delta"].get("stop_reason")
        return []

    def spent(self) -> Spent:
        names = ("input", "cache_read_input", "cache_creation_input", "output")
        fresh, cached, written, output = (self._usage.get(f"{name}_tokens") or 0 for name in names)
        return Spent(Usage(1, fresh + cached + written, cached, written, output))


async def _user_message(task: Task) -> AsyncIterator[Json]:
    blocks: list[Json] = [{"type": "text", "text": text} for text in task.shared if text.strip()]
    if blocks:
        # The runtime takes three of the API's four marks. From ours the API looks back for an entry that
        # ends at an earlier block, so a longer prefix still reads what a shorter one wrote.
        blocks[-1]["cache_control"] = {"type": "ephemeral"}
    blocks.append({"type": "text", "text": task.instruction})
    yield {"type": "user", "message": {"role": "user", "content": blocks}, "parent_tool_use_id": None}
