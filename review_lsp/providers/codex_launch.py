"""How the Codex runtime is started: with the user's login, and with none of its own powers."""

import json
import os
import re

from review_lsp.config import Settings
from review_lsp.core.errors import UsageError
from review_lsp.providers import codex_setup, network
from review_lsp.providers.faults import RETRIES, secrets_in
from review_lsp.providers.pool import Launch

# These reach files, programs or the network. Each session checks that they are off.
UNSAFE_FEATURES = ("shell_tool", "view_image", "hooks", "plugins", "apps", "multi_agent", "image_generation")
_OTHER_FEATURES = (
    "api_key_model_discovery",
    "browser_use",
    "computer_use",
    "goals",
    "memories",
    "multi_agent_v2",
    "request_permissions_tool",
    "shell_snapshot",
    "sleep_tool",
    "tool_suggest",
    "unbounded_connection_retries",
)
_CONFIG: dict[str, object] = {
    **{f"features.{name}": False for name in (*UNSAFE_FEATURES, *_OTHER_FEATURES)},
    "web_search": "disabled",
    "agents.enabled": False,
    "tools.experimental_request_user_input.enabled": False,
    "tools.update_plan.enabled": False,
    "tool_output_token_limit": 500_000,
    "notify": [],
    "project_doc_max_bytes": 0,
    "project_root_markers": [],
    "skills.include_instructions": False,
    "include_environment_context": False,
    "include_permissions_instructions": False,
    "analytics.enabled": False,
    **{f"otel.{name}": "none" for name in ("exporter", "trace_exporter", "metrics_exporter")},
}
_OURS = "review-lsp"
_KEY = "REVIEW_LSP_CODEX_KEY"


def prepare_launch(settings: Settings) -> Launch:
    program, users = codex_setup.program(settings), codex_setup.user_config()
    payer = codex_setup.account(settings, users)
    # Only the log says how long the runtime waits before it repeats a request.
    variables = {"RUST_LOG": "codex_core::responses_retry=warn", "NO_COLOR": "1"}
    if bundle := network.ca_bundle(settings):
        variables["CODEX_CA_CERTIFICATE"] = bundle

    # The built-in provider cannot be given retry limits or headers, so ours stands in for it.
    provider: dict[str, object] = {}
    if not payer.provider:
        provider = {"name": "OpenAI" if payer.login else _OURS, "requires_openai_auth": payer.login}
        provider |= {"base_url": payer.url} if payer.url else {}
    if key := network.command_key(settings) or os.environ.get(payer.key_variable or ""):
        variables[_KEY], provider["env_key"] = key, _KEY
    for number, (header, value) in enumerate(network.headers(settings).items()):
        variable = f"REVIEW_LSP_CODEX_HEADER_{number}"  # keeps the value off the command line
        variables[variable], provider[f"env_http_headers.{header}"] = value, variable

    name = payer.provider or _OURS
    if not payer.provider or name in users.get("model_providers", {}):
        provider |= {"request_max_retries": 0, "stream_max_retries": RETRIES, "supports_websockets": False}
    elif provider:
        raise UsageError(f"Codex's provider `{name}` takes no `headers` or `api_key_command`. Set `base_url`.")
    config = _CONFIG | {"model_provider": name} | {f"model_providers.{name}.{k}": v for k, v in provider.items()}
    options = [f"--config={key}={json.dumps(value, ensure_ascii=False)}" for key, value in config.items()]
    if program.lower().endswith(".cmd") and re.search(r"[&|<>^%!]", "".join(options)):
        raise UsageError("cmd.exe would misread `base_url` or `headers`. Set `codex_path` to codex.exe.")

    secrets = [*secrets_in({**os.environ, **variables}), *settings.headers.values()]
    launch = Launch.create(program, variables, secrets)
    launch.command += ["app-server", *options]
    return launch
