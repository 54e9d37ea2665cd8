"""The `api` provider: a vendor's API through pydantic-ai's models, with no runtime in between."""

import asyncio
import contextlib
import itertools
import json
import random
from collections.abc import AsyncGenerator

import httpx2
from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import (
    ModelAPIError,
    ModelConnectionError,
    ModelHTTPError,
    ModelTimeoutError,
    UnexpectedModelBehavior,
    UserError,
)
from pydantic_ai.messages import (
    CachePoint,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    PartDeltaEvent,
    PartStartEvent,
    SystemPromptPart,
    ToolCallPart,
    ToolCallPartDelta,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestParameters, StreamedResponse
from pydantic_ai.tools import ToolDefinition

from review_lsp.config import Settings
from review_lsp.core.tools import CallTool, ToolSpec
from review_lsp.core.usage import Usage
from review_lsp.providers.answer import ANSWER, AnswerReader, answer_tool, parse, system_with_answer_tool
from review_lsp.providers.api_models import open_endpoint
from review_lsp.providers.availability import endpoint
from review_lsp.providers.faults import LONGEST_WAIT, RETRIES, Faults
from review_lsp.providers.protocol import (
    Connection,
    Fault,
    Launched,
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


def create(connection: Connection, settings: Settings, persona: Persona) -> Provider:
    return _Api(connection, settings, persona)


class _Api:
    """The loop is ours, not pydantic-ai's agent, which would check and retry answers and arguments."""

    def __init__(self, connection: Connection, settings: Settings, persona: Persona) -> None:
        self._endpoint = open_endpoint(connection, settings)
        self._faults = Faults(connection, self._endpoint.secrets)
        self._persona = persona
        self._stall_seconds = settings.stall_seconds
        self._parameters = ModelRequestParameters(
            function_tools=[_definition(tool) for tool in persona.tools],
            output_mode="tool",
            output_tools=[_definition(answer_tool(persona))],
            allow_text_output=not self._endpoint.forces_tools,
        )

    def prepare(self, model: str, count: int) -> None:
        """There is no runtime to start."""

    async def close(self) -> None:
        await self._endpoint.client.aclose()

    async def run(self, task: Task, call_tool: CallTool) -> AsyncGenerator[ProviderEvent, None]:
        url = self._endpoint.models[task.model].base_url
        yield Launched(f"{task.model} at {endpoint(url)}" if url else task.model)
        system = SystemPromptPart(system_with_answer_tool(self._persona))
        history: list[ModelMessage] = [ModelRequest([system, UserPromptPart(_content(task))])]
        reader = AnswerReader(self._persona.streamed)
        responded = False
        while True:
            async with contextlib.aclosing(self._call(task.model, history, reader)) as events:
                async for event in events:
                    if not (responded and isinstance(event, Responding)):
                        yield event
                    responded |= isinstance(event, Responding)
            reply = history[-1]
            assert isinstance(reply, ModelResponse)
            answer = next((call for call in reply.tool_calls if call.tool_name == ANSWER), None)
            if answer or not reply.tool_calls:
                break
            history.append(ModelRequest(await _results(reply.tool_calls, call_tool)))
        text = _arguments(answer.args) if answer else reply.text or ""
        if reply.finish_reason == "content_filter":
            raise self._faults.refusal(task.model, None, "the model declined to answer")
        if reply.finish_reason in (None, "error") and isinstance(parse(text), str):
            raise self._faults.lost("the reply broke off")
        for last in reader.finish(text):
            yield last

    async def _call(
        self, model: str, history: list[ModelMessage], reader: AnswerReader
    ) -> AsyncGenerator[ProviderEvent, None]:
        """One model call, repeated while the service is busy. Its reply is added to the history."""
        for attempt in itertools.count():
            stream: StreamedResponse | None = None
            try:
                async with model_request_stream(
                    self._endpoint.models[model],
                    history,
                    model_settings=self._endpoint.model_settings,
                    model_request_parameters=self._parameters,
                    instrument=False,
                ) as stream:
                    yield Responding()
                    async with contextlib.aclosing(_items(stream, reader)) as items:
                        async for item in items:
                            yield item
            except Exception as error:  # a vendor's library may raise anything on a reply it cannot read
                if stream and stream.get().usage.input_tokens:
                    yield _spent(stream.get())
                wait = error.retry_after if isinstance(error, ModelAPIError) else None
                failure = self._failure(model, error, wait)
                if failure.fault != Fault.BUSY or attempt == RETRIES or (wait or 0) > LONGEST_WAIT:
                    raise failure from None
                wait = wait or 2**attempt * random.uniform(0.5, 0.7)
                yield Waiting(wait, f"HTTP {getattr(error, 'status_code', 'error')}")
                await asyncio.sleep(wait)
            else:
                history.append(reply := stream.get())
                yield _spent(reply)
                return

    def _failure(self, model: str, error: Exception, wait: float | None) -> ProviderError:
        if isinstance(error, ModelHTTPError):
            code = f"{error.provider_error_code} {error.provider_error_type}"
            return self._faults.refusal(model, error.status_code, _message(error.body), code, wait)
        if isinstance(error, ModelTimeoutError | httpx2.TimeoutException):
            return self._faults.stalled(self._stall_seconds)
        if isinstance(error, ModelConnectionError | httpx2.TransportError | OSError):
            cause: BaseException = error
            while (deeper := cause.__cause__ or cause.__context__) and str(deeper):
                cause = deeper
            return self._faults.lost(str(cause))
        known = isinstance(error, ModelAPIError | UnexpectedModelBehavior | UserError)
        return self._faults.refusal(model, None, str(error) if known else f"unreadable reply: {error!r}")


def _definition(tool: ToolSpec) -> ToolDefinition:
    return ToolDefinition(
        name=tool.name,
        description=tool.description,
        parameters_json_schema=tool.parameters,
        strict=False,
        kind="output" if tool.name == ANSWER else "function",
    )


def _content(task: Task) -> list[UserContent]:
    """Mark the first and the last shared block. The library marks the system prompt and the latest turn."""
    shared = [text for text in task.shared if text.strip()]
    content: list[UserContent] = []
    for index, text in enumerate(shared):
        content += [text, CachePoint()] if index in (0, len(shared) - 1) else [text]
    return [*content, task.instruction]


async def _items(stream: StreamedResponse, reader: AnswerReader) -> AsyncGenerator[Part, None]:
    answer_at = None
    async for event in stream:
        piece = ""
        if isinstance(event, PartStartEvent) and isinstance(event.part, ToolCallPart):
            if event.part.tool_name == ANSWER and answer_at is None:
                answer_at, piece = event.index, _arguments(event.part.args, "")
                reader.begin()
        elif isinstance(event, PartDeltaEvent) and isinstance(event.delta, ToolCallPartDelta):
            more = event.delta.args_delta
            piece = more if event.index == answer_at and isinstance(more, str) else ""
        for item in reader.feed(piece):
            yield item


async def _results(calls: list[ToolCallPart], call_tool: CallTool) -> list[ToolReturnPart]:
    async def result(call: ToolCallPart) -> ToolReturnPart:
        arguments = parse(_arguments(call.args))
        text = await call_tool(call.tool_name, arguments if isinstance(arguments, dict) else {})
        return ToolReturnPart(call.tool_name, text, call.tool_call_id)

    running = [asyncio.create_task(result(call)) for call in calls]
    try:
        return await asyncio.gather(*running)
    finally:
        for task in running:
            task.cancel()


def _arguments(arguments: object, empty: str = "{}") -> str:
    if not arguments:
        return empty
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _spent(reply: ModelResponse) -> Spent:
    used = reply.usage
    return Spent(Usage(1, used.input_tokens, used.cache_read_tokens, used.cache_write_tokens, used.output_tokens))


def _message(body: object) -> str:
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        body = inner
    return str(body or "")
