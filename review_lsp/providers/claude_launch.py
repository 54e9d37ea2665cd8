"""How the Claude runtime is started: bare, quiet, and away from the repository."""

import json

from review_lsp.config import Settings
from review_lsp.providers import claude_setup, network
from review_lsp.providers.answer import system_with_answer_tool
from review_lsp.providers.faults import RETRIES, secrets_in
from review_lsp.providers.pool import Launch
from review_lsp.providers.protocol import Persona

SERVER = "ro"  # short, since the model writes it in every call
PREFIX = f"mcp__{SERVER}__"

_FLAGS = (
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--verbose",
    "--include-partial-messages",
    "--tools=",
    f"--allowedTools=mcp__{SERVER}",
    "--permission-mode=dontAsk",
    "--strict-mcp-config",
    "--setting-sources=user",  # for the user's credentials; safe mode drops their hooks and plugins
    "--safe-mode",
    "--disable-slash-commands",
    "--no-session-persistence",
)
_VARIABLES = {
    "CLAUDE_CODE_ENTRYPOINT": "sdk-py",
    "CLAUDECODE": "",
    # No request but the task's own.
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_ENABLE_TELEMETRY": "0",
    "CLAUDE_CODE_DISABLE_TERMINAL_TITLE": "1",
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",
    "CLAUDE_CODE_NO_MODEL_FALLBACK": "1",
    "CLAUDE_CODE_DISABLE_REFUSAL_FALLBACK": "1",
    "CLAUDE_CODE_MAX_RETRIES": str(RETRIES),
    "CLAUDE_CODE_RETRY_WATCHDOG": "0",
    "DISABLE_COMPACT": "1",
    # Nothing in the prompt but ours.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
    "CLAUDE_CODE_DISABLE_CURRENT_DATE": "1",
    "CLAUDE_CODE_DISABLE_ENVIRONMENT_INFO": "1",
    "CLAUDE_CODE_DISABLE_ADVISOR_TOOL": "1",
    "ENABLE_TOOL_SEARCH": "false",
    "MAX_MCP_OUTPUT_TOKENS": "500000",
    # The API refuses our five-minute cache mark ahead of a longer one.
    "FORCE_PROMPT_CACHING_5M": "1",
}


def prepare_launch(settings: Settings, persona: Persona) -> Launch:
    program, users = claude_setup.program(settings), claude_setup.user_variables()
    variables = _VARIABLES | _network_variables(settings, users)
    streaming = "CLAUDE_CODE_ENABLE_FINE_GRAINED_TOOL_STREAMING"
    variables[streaming] = users.get(streaming, "1")  # a gateway may not know the field
    variables["CLAUDE_BYTE_STREAM_IDLE_TIMEOUT_MS"] = str(int(min(settings.stall_seconds, 1800) * 1000))
    launch = Launch.create(program, variables, [*secrets_in(users | variables), *settings.headers.values()])
    # Settings given on the command line win over the user's, whose `env` wins over the process's. In a
    # file, they stay out of the process list and the log.
    overrides = {"env": variables} | ({"apiKeyHelper": ""} if settings.api_key_command else {})
    files = {"--settings": json.dumps(overrides), "--system-prompt-file": system_with_answer_tool(persona)}
    for flag, text in files.items():
        path = launch.scratch / flag.strip("-")
        path.write_bytes(text.encode(errors="replace"))
        launch.command += [flag, str(path)]
    servers = {"mcpServers": {SERVER: {"type": "sdk", "name": SERVER}}}
    launch.command += ["--mcp-config", json.dumps(servers), *_FLAGS]
    return launch


def _network_variables(settings: Settings, users: dict[str, str]) -> dict[str, str]:
    variables: dict[str, str] = {}
    if settings.base_url:
        variables |= {"ANTHROPIC_BASE_URL": settings.base_url, **dict.fromkeys(claude_setup.CLOUDS, "")}
    if bundle := network.ca_bundle(settings):
        variables["NODE_EXTRA_CA_CERTS"] = bundle
    if lines := [f"{name}: {value}" for name, value in network.headers(settings).items()]:
        theirs = users.get("ANTHROPIC_CUSTOM_HEADERS", "").splitlines()
        variables["ANTHROPIC_CUSTOM_HEADERS"] = "\n".join([*theirs, *lines])
    if key := network.command_key(settings):
        # A gateway may want the key as a bearer token; Anthropic's own API does not.
        gateway = settings.base_url or users.get("ANTHROPIC_BASE_URL")
        variables |= {"ANTHROPIC_API_KEY": key, "ANTHROPIC_AUTH_TOKEN": key if gateway else ""}
    return variables
