"""pydantic-ai's models, set up for the user's endpoint, key and network."""

import os
import ssl
from dataclasses import dataclass
from typing import Any

import httpx2
from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model, infer_model
from pydantic_ai.providers import infer_provider_class

from review_lsp.config import Settings
from review_lsp.core.errors import UsageError
from review_lsp.providers import api_setup, network
from review_lsp.providers.faults import secrets_in
from review_lsp.providers.protocol import Connection
from review_lsp.system.programs import trusted_path


@dataclass(frozen=True, slots=True)
class Endpoint:
    models: dict[str, Model]
    model_settings: Any
    forces_tools: bool  # whether the model is made to call a tool, which rules out thinking on some APIs
    client: httpx2.AsyncClient
    secrets: list[str]


def open_endpoint(connection: Connection, settings: Settings) -> Endpoint:
    # To describe the platform, the vendors' libraries run `uname` and the like from our own PATH.
    os.environ["PATH"] = trusted_path()
    name = connection.model.partition(":")[0]
    vendor = api_setup.VENDORS[name]
    url = api_setup.url_of(vendor, settings)
    key = network.command_key(settings) or os.environ.get(api_setup.key_variable(vendor) or "")
    client = _client(settings)
    given: dict[str, object] = {
        "api_key": key or (None if vendor.own_credential else "none"),
        "base_url": url,
        "http_client": client,
    }
    try:
        provider_class: Any = infer_provider_class(name)
        if name == "bedrock":  # boto3 makes its own connections
            given |= {"http_client": None, "aws_read_timeout": settings.stall_seconds}
            if settings.ca_bundle:
                raise UsageError(f"`ca_bundle` cannot be applied to {name}. Set AWS_CA_BUNDLE instead.")
        provider = provider_class(**{option: value for option, value in given.items() if value})
        models = {m: infer_model(m, lambda _: provider) for m in {connection.model, connection.utility_model}}
    except (UserError, ImportError, httpx2.InvalidURL) as error:
        raise UsageError(f"Cannot use {connection.model}: {' '.join(str(error).split())}") from None

    model_settings = {
        "timeout": settings.stall_seconds,
        "max_retries": 0,
        "extra_headers": network.headers(settings),
        "framing_announcement": "never",  # it would change the cached prefix
        "cache": True,
    }
    if name == "anthropic":
        # Marks on blocks, since not every gateway knows the one on the request that `cache` sets.
        options = ("cache_instructions", "cache_messages", "eager_input_streaming")
        model_settings |= {f"anthropic_{option}": True for option in options}
        del model_settings["cache"]
    if name == "bedrock":
        del model_settings["max_retries"], model_settings["timeout"]
    if name in ("openai", "openai-responses"):
        model_settings["openai_store"] = False
    local = name in ("openai-chat", "ollama", "vllm")
    return Endpoint(
        models,
        model_settings,
        local,
        client,
        [key or "", *secrets_in(os.environ), *settings.headers.values()],
    )


def _client(settings: Settings) -> httpx2.AsyncClient:
    trusted: ssl.SSLContext | bool = True
    if bundle := network.ca_bundle(settings):
        trusted = httpx2.create_ssl_context()
        trusted.load_verify_locations(bundle)
    try:
        return httpx2.AsyncClient(verify=trusted, timeout=settings.stall_seconds)
    except (ImportError, ValueError, httpx2.InvalidURL):  # the message would show the proxy's password
        raise UsageError("The proxy variables cannot be used. Give an http:// or https:// proxy.") from None
