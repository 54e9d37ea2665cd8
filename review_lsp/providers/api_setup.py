"""The vendors that the `api` provider can call, and what each needs."""

import importlib.util
import os
from dataclasses import dataclass

from review_lsp.config import Settings
from review_lsp.core.errors import UsageError
from review_lsp.providers.availability import KEY_COMMAND, connect
from review_lsp.providers.protocol import Connection


@dataclass(frozen=True, slots=True)
class Vendor:
    keys: tuple[str, ...]  # the variables that may hold its key
    library: str = "openai"
    url_variable: str = ""
    url: str | None = None  # of a local server, which needs no key
    utility: str | None = None
    own_credential: str | None = None  # what pays when there is no key


_OPENAI = Vendor(("OPENAI_API_KEY",), url_variable="OPENAI_BASE_URL", utility="gpt-6-luna")
# By pydantic-ai's names. A vendor whose library is not installed with us has an extra of its name.
VENDORS = {
    "anthropic": Vendor(("ANTHROPIC_API_KEY",), "anthropic", "ANTHROPIC_BASE_URL", utility="claude-haiku-5-5"),
    "openai": _OPENAI,
    "openai-chat": _OPENAI,
    "openai-responses": _OPENAI,
    "openrouter": Vendor(("OPENROUTER_API_KEY",)),
    "ollama": Vendor(("OLLAMA_API_KEY",), url_variable="OLLAMA_BASE_URL", url="http://localhost:11434/v1"),
    "vllm": Vendor(("VLLM_API_KEY",), url_variable="VLLM_BASE_URL", url="http://localhost:8000/v1"),
    "google": Vendor(("GOOGLE_API_KEY", "GEMINI_API_KEY"), "google.genai"),
    "mistral": Vendor(("MISTRAL_API_KEY",), "mistralai"),
    "bedrock": Vendor(("AWS_BEARER_TOKEN_BEDROCK",), "boto3", own_credential="your AWS credentials"),
}


def connection(settings: Settings) -> Connection:
    if not settings.model:
        raise UsageError("No model is named. Give one as vendor:name, such as --model ollama:qwen3-coder.")
    name, model = _split(settings.model)
    if not name and settings.base_url and settings.provider == "api":
        name = "openai"
    if not name:
        raise UsageError(f"Give the model as vendor:name. The vendors are {', '.join(VENDORS)}.")
    vendor = VENDORS[name]
    if not _installed(vendor.library):
        raise UsageError(f"The library for {name} is missing. Install `review-lsp[{name}]`.")
    url = url_of(vendor, settings)
    key = KEY_COMMAND if settings.api_key_command else key_variable(vendor) or vendor.own_credential
    if not (key or url):
        raise UsageError(f"No key for {name}. Set {vendor.keys[0]} or `api_key_command`.")

    other, utility = _split(settings.utility_model or (None if url else vendor.utility) or model)
    if other and VENDORS[other] is not vendor:  # it would be sent this vendor's key
        raise UsageError(f"`utility_model` must be a model of {name} too.")
    if name == "openai" and url:
        name = "openai-chat"  # what other servers speak
    named = settings.model_copy(update={"utility_model": f"{name}:{utility}"})
    return connect("api", named, f"{name}:{model}", None, key or "no key", url)


def url_of(vendor: Vendor, settings: Settings) -> str | None:
    return settings.base_url or os.environ.get(vendor.url_variable) or vendor.url


def key_variable(vendor: Vendor) -> str | None:
    return next((name for name in vendor.keys if os.environ.get(name)), None)


def refuse_vendor_model(settings: Settings) -> None:
    """For the other providers, so that naming vendor:name is enough to choose this one."""
    if settings.model and _split(settings.model)[0]:
        raise UsageError(f"{settings.model} is a model for the `api` provider. Leave out the vendor's name.")


def _split(model: str) -> tuple[str | None, str]:
    vendor, _, name = model.partition(":")
    return (vendor, name) if name and vendor in VENDORS else (None, model)


def _installed(library: str) -> bool:
    try:
        return importlib.util.find_spec(library) is not None
    except ModuleNotFoundError:
        return False
