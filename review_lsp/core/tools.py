"""The shape of the tools that agents get."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

# Takes a tool's name and its unchecked arguments. Always answers with text, also for a bad call.
CallTool = Callable[[str, Json], Awaitable[str]]


@dataclass(frozen=True, slots=True)
class ToolSpec:
    name: str
    description: str
    parameters: Json
