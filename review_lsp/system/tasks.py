"""Steps that a cancel must not cut in half."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


async def uninterrupted(step: Coroutine[Any, Any, T], hasten: Callable[[], None] = lambda: None) -> T:
    """A cancel calls `hasten`, and takes effect once the step has ended."""
    running = asyncio.create_task(step)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        hasten()
        await asyncio.gather(running, return_exceptions=True)
        raise
