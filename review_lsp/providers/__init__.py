"""The ways to reach a model. Only `open_provider` imports a vendor's library."""

import importlib

from review_lsp.config import Settings
from review_lsp.core.errors import UsageError
from review_lsp.providers import api_setup, claude_setup, codex_setup
from review_lsp.providers.availability import Availability
from review_lsp.providers.protocol import Connection, Persona, Provider

__all__ = ["Availability", "open_provider", "survey"]

# Each name is also the module whose `create` makes the provider.
_SETUPS = {"claude": claude_setup.connection, "codex": codex_setup.connection, "api": api_setup.connection}


def survey(settings: Settings) -> list[Availability]:
    return [_availability(name, settings) for name in _SETUPS]


def open_provider(connection: Connection, settings: Settings, persona: Persona) -> Provider:
    """Blocks while it imports the vendor's library and runs the key command. Sends nothing."""
    module = importlib.import_module(f"{__name__}.{connection.provider}")
    provider: Provider = module.create(connection, settings, persona)
    return provider


def _availability(name: str, settings: Settings) -> Availability:
    try:
        connection = _SETUPS[name](settings)
    except UsageError as error:
        return Availability(name, None, str(error))
    return Availability(name, connection, f"Ready: {connection.model}, with {connection.credential}.")
