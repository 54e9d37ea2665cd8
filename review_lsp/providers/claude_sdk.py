"""The Claude Agent SDK's client, on a process of ours and with our tools."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, HookMatcher, Transport
from mcp.server import Server
from mcp.types import CallToolResult, ListToolsResult, Tool

from review_lsp.core.tools import CallTool, Json
from review_lsp.providers.answer import ANSWER, answer_tool
from review_lsp.providers.claude_launch import PREFIX, SERVER
from review_lsp.providers.process import Process
from review_lsp.providers.protocol import Persona


def make_client(process: Process, persona: Persona, use_tool: CallTool) -> ClaudeSDKClient:
    # The SDK passes on any of the runtime's hook events, though its types name only some.
    hooks: Any = {"PostToolBatch": [HookMatcher(hooks=[_hold_after_answer])]}
    options = ClaudeAgentOptions(
        mcp_servers={SERVER: {"type": "sdk", "name": SERVER, "instance": _tool_server(persona, use_tool)}},
        hooks=hooks,
        verbatim_prompts=True,
    )
    return ClaudeSDKClient(options, _Transport(process))


def _tool_server(persona: Persona, use_tool: CallTool) -> Server[Any]:
    """Not the SDK's own server, which answers bad arguments itself, outside the caller's budget."""
    tools = [
        Tool.model_validate(
            {
                "name": spec.name,
                "description": spec.description,
                "inputSchema": spec.parameters,
                "annotations": {"readOnlyHint": True},  # only such tools run in parallel
                "_meta": {"anthropic/maxResultSizeChars": 500_000},  # or a long result goes to a file
            }
        )
        for spec in (*persona.tools, answer_tool(persona))
    ]

    async def list_tools(*_: Any) -> ListToolsResult:
        return ListToolsResult(tools=tools)

    async def call_tool(_: Any, call: Any) -> CallToolResult:
        if call.name == ANSWER:
            await _forever()
        text = await use_tool(call.name, call.arguments or {})
        return CallToolResult.model_validate({"content": [{"type": "text", "text": text}]})

    return Server(SERVER, on_list_tools=list_tools, on_call_tool=call_tool)


class _Transport(Transport):
    """The SDK's own transport hides the process, and gives it five seconds to go on after a cancel."""

    def __init__(self, process: Process) -> None:
        self._process = process

    async def write(self, data: str) -> None:
        self._process.write(data)

    async def read_messages(self) -> AsyncIterator[Json]:
        async for message in self._process.messages():
            yield message
        if not self._process.halted:
            raise ConnectionError("the runtime closed its output")  # fails the SDK's open requests at once

    def is_ready(self) -> bool:
        return self._process.alive

    async def connect(self) -> None:
        """The session starts and ends the process."""

    close = end_input = connect


async def _hold_after_answer(batch: Any, *_: Any) -> Any:
    """An answer that is not JSON never reaches its tool, and the runtime would ask the model for another."""
    if any(call.get("tool_name") in (PREFIX + ANSWER, ANSWER) for call in batch.get("tool_calls", ())):
        await _forever()
    return {}


async def _forever() -> None:
    """While the runtime waits for us it cannot call the model. It is killed as it waits."""
    await asyncio.Event().wait()
