"""Prices and context sizes: the settings, or else the table that genai-prices ships. No network."""

import contextlib
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from review_lsp.config import Settings
from review_lsp.core.usage import Price
from review_lsp.providers.claude_setup import ALIASES
from review_lsp.providers.protocol import Connection

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

_UNKNOWN_CONTEXT = 32_000
_LEAST_HOSTED_CONTEXT = 128_000
_CODEX_CONTEXT = 256_000  # the runtime works within less than its models can take


def price_of(connection: Connection, model: str, settings: Settings) -> Price | None:
    """The lowest tier's price. One that is set wins; None if input or output has no price."""
    fresh, output, cached, written = settings.price_input, settings.price_output, settings.price_cached, None
    if fresh is None or output is None:
        info = _look_up(connection, model)
        listed = vars(info.get_prices(datetime.now(UTC))) if info else {}
        rates = {key: float(getattr(rate, "base", rate)) for key, rate in listed.items() if rate is not None}
        if fresh is None:
            fresh, written = rates.get("input_mtok"), rates.get("cache_write_mtok")
            cached = rates.get("cache_read_mtok") if cached is None else cached
        output = rates.get("output_mtok") if output is None else output
    if fresh is None or output is None:
        return None
    return Price(fresh, fresh if cached is None else cached, fresh if written is None else written, output)


def context_of(connection: Connection, model: str, settings: Settings) -> int:
    if settings.context_tokens:
        return settings.context_tokens
    info = _look_up(connection, model)
    if not info:
        return _UNKNOWN_CONTEXT
    context = info.context_window or _LEAST_HOSTED_CONTEXT
    return min(context, _CODEX_CONTEXT) if connection.provider == "codex" else context


def _look_up(connection: Connection, model: str) -> "ModelInfo | None":
    from genai_prices.data_snapshot import get_snapshot

    if connection.provider == "claude":
        name = model.removesuffix("[1m]")
        name = ALIASES.get(name, name)
        vendors = ["anthropic", "aws", "google"]
    elif connection.provider == "codex":
        name, vendors = model, ["openai"]
    else:
        vendor, _, name = model.partition(":")
        vendors = [{"bedrock": "aws"}.get(vendor, vendor)]
    for vendor in vendors:
        with contextlib.suppress(LookupError):
            return get_snapshot().find_provider_model(name, None, vendor, None)[1]
    return None
