"""How the user has set up Claude: the program, the credential and the models."""

import json
import os
from pathlib import Path
from typing import Any

from review_lsp.config import Settings
from review_lsp.core.errors import UsageError
from review_lsp.providers.api_setup import refuse_vendor_model
from review_lsp.providers.availability import KEY_COMMAND, bundled_program, connect, named_program
from review_lsp.providers.protocol import Connection
from review_lsp.system.programs import find_program

# What the runtime's aliases stand for on Anthropic's own API.
ALIASES = {
    "sonnet": "claude-sonnet-5-6",
    "haiku": "claude-haiku-5-5",
    "opus": "claude-opus-5-6",
    "fable": "claude-fable-5-2",
}
CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": "your AWS credentials on Amazon Bedrock",
    "CLAUDE_CODE_USE_VERTEX": "your Google Cloud credentials on Vertex AI",
    "CLAUDE_CODE_USE_FOUNDRY": "your Azure credentials on Microsoft Foundry",
}


def connection(settings: Settings) -> Connection:
    refuse_vendor_model(settings)
    program(settings)
    variables = user_variables()
    cloud = _cloud(settings, variables)
    gateway = None if cloud else variables.get("ANTHROPIC_BASE_URL")

    def pinned(alias: str) -> str | None:
        return variables.get(f"ANTHROPIC_DEFAULT_{alias.upper()}_MODEL")

    def resolved(name: str) -> str:
        # A cloud has ids of its own, which the runtime derives from the alias.
        return pinned(name) or (name if cloud else ALIASES.get(name, name))

    model = resolved(settings.model or variables.get("ANTHROPIC_MODEL") or "sonnet")
    utility = pinned("haiku") if gateway else resolved("haiku")
    return connect("claude", settings, model, utility, cloud or _key(settings, variables), gateway)


def program(settings: Settings) -> str:
    if settings.claude_path:
        found: str | None = named_program("claude_path", settings.claude_path)
    else:
        found = bundled_program("claude_agent_sdk", "_bundled", "claude") or find_program("claude")
    if not found or found.lower().endswith((".cmd", ".bat")):  # cmd.exe would interpret the arguments
        raise UsageError("The Claude runtime is missing. Install Claude Code natively, or set `claude_path`.")
    return found


def user_variables() -> dict[str, str]:
    """The environment as the runtime sees it: the user's Claude settings win."""
    given = _user_settings().get("env")
    merged = {**os.environ, **(given if isinstance(given, dict) else {})}
    return {name: str(value) for name, value in merged.items() if value}


def _cloud(settings: Settings, variables: dict[str, str]) -> str | None:
    chosen = (name for name in CLOUDS if variables.get(name, "").lower() in ("1", "true", "yes", "on"))
    return None if settings.base_url else CLOUDS.get(next(chosen, ""))


def _key(settings: Settings, variables: dict[str, str]) -> str:
    if settings.api_key_command:
        return KEY_COMMAND
    for name in ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"):
        if name in variables:
            return name
    if _user_settings().get("apiKeyHelper"):
        return "the key from Claude's apiKeyHelper"
    raise UsageError(
        "No Anthropic key. Set ANTHROPIC_API_KEY, or set up Bedrock, Vertex or a gateway; a Claude "
        "subscription alone cannot be used, as Anthropic does not allow its login in other products."
    )


def _user_settings() -> dict[str, Any]:
    folder = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    try:
        values = json.loads((folder / "settings.json").read_bytes())
    except (OSError, ValueError):  # the runtime passes over such a file too
        return {}
    return values if isinstance(values, dict) else {}
