"""How the user has set up Codex: the program, the login, the endpoint and the model."""

import os
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from review_lsp.config import Settings
from review_lsp.core.errors import UsageError
from review_lsp.providers.api_setup import refuse_vendor_model
from review_lsp.providers.availability import KEY_COMMAND, bundled_program, connect, named_program
from review_lsp.providers.protocol import Connection
from review_lsp.system.programs import find_program

_MODEL = "gpt-6.2-sol"
_UTILITY_MODEL = "gpt-6-luna"


@dataclass(frozen=True, slots=True)
class Account:
    """Who serves the model, and who pays."""

    credential: str
    url: str | None = None
    key_variable: str | None = None
    login: bool = False
    provider: str | None = None  # one that the user chose in Codex's own settings


def connection(settings: Settings) -> Connection:
    refuse_vendor_model(settings)
    program(settings)
    config = user_config()
    payer = account(settings, config)
    # A plan or another endpoint need not offer the small model.
    utility = None if payer.login or payer.provider or payer.url else _UTILITY_MODEL
    model = settings.model or str(config.get("model") or _MODEL)
    return connect("codex", settings, model, utility, payer.credential, payer.url)


def program(settings: Settings) -> str:
    if settings.codex_path:
        return named_program("codex_path", settings.codex_path)
    if found := bundled_program("codex_cli_bin", "bin", "codex") or find_program("codex"):
        return found
    raise UsageError("Codex is not installed. Install it, or `review-lsp[codex]`, or set `codex_path`.")


def account(settings: Settings, config: dict[str, Any]) -> Account:
    key = next((name for name in ("CODEX_API_KEY", "OPENAI_API_KEY") if os.environ.get(name)), None)
    provider = str(config.get("model_provider", "openai"))
    url = settings.base_url or config.get("openai_base_url")
    if not settings.base_url and provider != "openai":
        return Account(f"Codex's model provider `{provider}`", provider=provider)
    if settings.api_key_command:
        return Account(KEY_COMMAND, url)
    # The login is never sent to an endpoint that Codex itself was not given.
    in_keyring = config.get("cli_auth_credentials_store") in ("keyring", "auto")
    if not settings.base_url and (in_keyring or (_home() / "auth.json").is_file()):
        return Account("your Codex login", url, login=True)
    if key or (url and settings.provider == "codex"):
        return Account(key or "no key", url, key)
    raise UsageError("Codex has no credential. Run `codex login`, or set OPENAI_API_KEY.")


def user_config() -> dict[str, Any]:
    path = _home() / "config.toml"
    try:
        return tomllib.loads(path.read_bytes().decode("utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError):
        raise UsageError(f"Codex's settings cannot be read. Mend {path}.") from None


def _home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
