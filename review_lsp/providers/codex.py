"""The `codex` provider: Codex's app server, read-only and with no shell, calling our tools."""

import asyncio
import itertools
import json
import re
from collections.abc import AsyncGenerator, Coroutine
from typing import Any

from review_lsp import __version__
from review_lsp.config import Settings
from review_lsp.core.tools import Json
from review_lsp.core.usage import Usage
from review_lsp.providers.answer import AnswerReader
from review_lsp.providers.codex_launch import UNSAFE_FEATURES, prepare_launch
from review_lsp.providers.faults import LONGEST_WAIT, Faults, is_busy
from review_lsp.providers.pool import Launch, Pool, Session
from review_lsp.providers.process import Process
from review_lsp.providers.protocol import (
    Connection,
    Persona,
    Provider,
    ProviderError,
    ProviderEvent,
    Responding,
    Spent,
    Task,
    Waiting,
)

_STATUS_OF = {
    "unauthorized": 401,
    "rateLimitExceeded": 429,
    "internalServerError": 500,
    "serverOverloaded": 503,
}
_LOGGED_WAIT = re.compile(r"retrying sampling request \(\d+/\d+ in ([\d.]+)(m?)s\)")
_COUNTS = ("inputTokens", "cachedInputTokens", "cacheWriteInputTokens", "outputTokens")


def create(connection: Connection, settings: Settings, persona: Persona) -> Provider:
    launch = prepare_launch(settings)
    faults = Faults(connection, launch.secrets)
    return Pool(lambda model: _Session(launch, model, persona, faults, settings.stall_seconds), launch.scratch)


def strict(schema: Json) -> Json:
    """OpenAI's strict form: every property required, and no other. What fits it fits the original."""
    result = {key: value for key, value in schema.items() if key != "default"}
    if "properties" in schema:
        result["properties"] = {name: strict(value) for name, value in schema["properties"].items()}
        result |= {"required": list(schema["properties"]), "additionalProperties": False}
    if "items" in schema:
        result["items"] = strict(schema["items"])
    if "anyOf" in schema:
        result["anyOf"] = [strict(option) for option in schema["anyOf"]]
    return result


class _Session(Session):
    def __init__(self, launch: Launch, model: str, persona: Persona, faults: Faults, stall: float) -> None:
        super().__init__(launch.command, Process(launch.command, launch.cwd, launch.variables), faults, stall)
        self._model, self._persona, self._cwd = model, persona, str(launch.cwd)
        self._ids = itertools.count(1)
        self._thread = ""
        self._work: list[asyncio.Task[None]] = []

    async def connect(self) -> None:
        await self.process.start()
        client = {"name": "review-lsp", "version": __version__}
        await self._ask("initialize", clientInfo=client, capabilities={"experimentalApi": True})
        self._send({"method": "initialized"})
        config = (await self._ask("config/read", cwd=self._cwd))["config"]
        started = await self._ask(
            "thread/start",
            model=self._model,
            cwd=self._cwd,
            ephemeral=True,
            sandbox="read-only",
            approvalPolicy="never",
            environments=[],  # no file system, so that apply_patch has nothing to work on
            config={"mcp_servers": {name: {"enabled": False} for name in config.get("mcp_servers") or ()}},
            baseInstructions=self._persona.system,
            developerInstructions="",
            dynamicTools=[
                {
                    "type": "function",
                    "name": t.name,
                    "description": t.description,
                    "inputSchema": t.parameters,
                }
                for t in self._persona.tools
            ],
        )
        self._thread = started["thread"]["id"]
        await self._check_safety(started)
        self._spawn(self._relay_messages())

    async def disconnect(self) -> None:
        for work in self._work:
            work.cancel()
        await asyncio.gather(*self._work, return_exceptions=True)

    async def converse(self, task: Task) -> AsyncGenerator[ProviderEvent, None]:
        texts = [{"type": "text", "text": text} for text in (*task.shared, task.instruction)]
        turn = {"threadId": self._thread, "input": texts, "outputSchema": strict(self._persona.schema)}
        self._send({"id": next(self._ids), "method": "turn/start", "params": turn})
        yield Responding()  # Codex keys the cache by thread, so nobody gains by waiting
        reader = AnswerReader(self._persona.streamed)
        counted, answer, streamed, wait = [0] * len(_COUNTS), "", None, 0.0
        while True:
            message, wait = await self.receive(wait), 0
            params = message.get("params") or {}
            item = params.get("item") or {}
            match message.get("method"), item.get("type"):
                case None, _ if "error" in message:
                    raise self.faults.refusal(self._model, None, str(message["error"].get("message")))
                case "item/started", "contextCompaction":  # it would review a summary of the change
                    raise self.faults.refusal(self._model, None, "the context window is full")
                case "item/started", kind:
                    self.thinking = kind == "reasoning"
                    if kind == "agentMessage" and item.get("phase") != "commentary":
                        streamed = item["id"]
                        reader.begin()
                case "item/agentMessage/delta", _ if params["itemId"] == streamed:
                    for found in reader.feed(params["delta"]):
                        yield found
                case "item/completed", "agentMessage" if item.get("phase") != "commentary":
                    answer = item["text"]
                case "thread/tokenUsage/updated", _:
                    total = [params["tokenUsage"]["total"].get(name, 0) for name in _COUNTS]
                    fresh, cached, written, output = (a - b for a, b in zip(total, counted, strict=True))
                    if fresh > 0:
                        counted = total
                        yield Spent(Usage(1, fresh, cached, written, output))
                case "error", _:
                    waiting = self._retry(params["error"], params["willRetry"])
                    wait = waiting.seconds
                    yield waiting
                case "turn/completed", _:
                    break
        if params["turn"]["status"] != "completed":
            error = params["turn"].get("error")
            raise self._failure(error) if error else self.faults.died("its turn was interrupted")
        for last in reader.finish(answer):
            yield last

    async def _check_safety(self, started: Json) -> None:
        """Codex passes over an option that it does not know, and a policy may overrule one."""
        listed = await self._ask("experimentalFeature/list", threadId=self._thread, limit=10_000)
        off = {feature["name"] for feature in listed["data"] if not feature["enabled"]}
        ignored = [f"features.{name}=false" for name in UNSAFE_FEATURES if name not in off]
        if started["sandbox"]["type"] != "readOnly":
            ignored.append("sandbox=read-only")
        if started["thread"].get("environments") != []:
            ignored.append("environments=[]")
        if ignored:
            raise self.faults.unusable(f"it did not apply {', '.join(ignored)}")

    def _retry(self, error: Json, will_retry: bool) -> Waiting:
        """The runtime would repeat any failed request. Only a busy service is worth the wait."""
        status = _status(error)
        if not will_retry or not is_busy(status):
            raise self._failure(error)
        amount, milli = [("1", ""), *_LOGGED_WAIT.findall(self.process.stderr)][-1]
        seconds = round(float(amount) / (1000 if milli else 1), 1)
        if seconds > LONGEST_WAIT:
            raise self._failure(error, seconds)
        return Waiting(seconds, f"HTTP {status}")

    def _failure(self, error: Json, wait: float | None = None) -> ProviderError:
        detail = error.get("additionalDetails") or error["message"]
        info, status = error.get("codexErrorInfo"), _status(error)
        if status is None and (isinstance(info, dict) or "stream disconnected" in detail):
            return self.faults.lost(detail)
        detail = re.sub(r"^unexpected status \d+ [^:]*: |, url: \S+", "", detail)
        return self.faults.refusal(self._model, status, detail, info if isinstance(info, str) else "", wait)

    def _send(self, message: Json) -> None:
        self.process.write(json.dumps(message) + "\n")

    async def _ask(self, method: str, **params: object) -> Any:
        """Only before the turn, when no other message matters."""
        self._send({"id": next(self._ids), "method": method, "params": params})
        async for message in self.process.messages():
            if "error" in message:
                raise self.faults.unusable(f"{method}: {message['error'].get('message')}")
            if "result" in message:
                return message["result"]
        raise self.faults.unusable(await self.process.last_words())

    async def _relay_messages(self) -> None:
        async for message in self.process.messages():
            if message.get("method") == "item/tool/call":
                self._spawn(self._serve_tool(message["id"], message["params"]))
            elif "method" in message and "id" in message:  # such as a request for approval
                self._send({"id": message["id"], "error": {"code": -32601, "message": "Not available."}})
            else:
                self.deliver(message)
        self.deliver(self.faults.died(await self.process.last_words()))

    async def _serve_tool(self, request: object, call: Json) -> None:
        arguments = call.get("arguments")
        text = await self.use_tool(call["tool"], arguments if isinstance(arguments, dict) else {})
        result = {"success": True, "contentItems": [{"type": "inputText", "text": text}]}
        self._send({"id": request, "result": result})

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._work.append(asyncio.create_task(work))


def _status(error: Json) -> int | None:
    info = error.get("codexErrorInfo")
    if "experiencing high demand" in (error.get("additionalDetails") or ""):  # how it words a 500 that it will retry
        return 500
    if isinstance(info, dict):
        return next((v.get("httpStatusCode") for v in info.values() if isinstance(v, dict)), None)
    return _STATUS_OF.get(info or "")
