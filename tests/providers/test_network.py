"""Company networks, and the ways in which people have set up their runtime."""

import json
import os

import pytest

from review_lsp.core.errors import UsageError
from review_lsp.providers.protocol import Fault, ProviderError
from tests.providers.company import private_ca, proxy
from tests.providers.harness import FINDINGS, Bench, on, write
from tests.support.model import KEY, Answer, ScriptedModel, Status

EACH = ("claude", "codex", "api", "api-chat")
ANSWER = {"findings": FINDINGS}


@pytest.fixture
async def secured(runtime, tmp_path):
    ca_file, context = private_ca(tmp_path)
    with ScriptedModel(lambda request: Answer(ANSWER), tls=context) as model:
        bench = Bench(runtime, model)
        yield bench, str(ca_file)
        await bench.close()


@on(*EACH)
async def test_a_proxy_a_private_ca_headers_and_a_key_command(secured):
    bench, ca_file = secured
    endpoint = bench.model.url.removeprefix("https://")
    with proxy(endpoint) as (url, asked):
        os.environ["HTTPS_PROXY"] = url
        bench.open(ca_bundle=ca_file, headers={"X-Team": "header-secret"}, api_key_command="echo fetched-key")
        assert await bench.run() == ANSWER
        error = await bench.failure(Status(400, "Saw fetched-key and header-secret"))
        await bench.close()
    assert set(asked) == {endpoint}  # also, no telemetry
    sent = bench.model.requests[0].headers
    assert sent["X-Team"] == "header-secret"
    assert "fetched-key" in (sent["X-Api-Key"] or sent["Authorization"])
    assert KEY not in str(sent)
    assert "api_key_command" in bench.connection.credential
    assert "Saw *** and ***" in str(error)
    assert "header-secret" not in bench.events[0].command


@on(*EACH)
async def test_an_unknown_ca_is_refused(secured):
    bench, _ = secured
    error = await bench.failure()
    assert (error.fault, bench.model.requests) == (Fault.CONNECTION, [])
    assert "ca_bundle" in str(error)


@on("claude", "codex", "api-chat")
def test_bad_network_settings_are_named(bench, home):
    for values in ({"ca_bundle": "ca.pem"}, {"ca_bundle": str(home)}, {"headers": {"A": "b\r\nC: d"}}):
        with pytest.raises(UsageError, match=next(iter(values))):
            bench.open(**values)
    for command in ("exit 3", "echo two words"):
        with pytest.raises(ProviderError, match="api_key_command") as caught:
            bench.open(api_key_command=command)
        assert "two words" not in str(caught.value)
    assert list((home / "tmp").iterdir()) == []


def forget(*names):
    for name in ("REVIEW_LSP_BASE_URL", *names):
        del os.environ[name]


@on("claude")
async def test_a_gateway_from_claudes_own_settings(bench, home):
    forget("ANTHROPIC_API_KEY")
    variables = {"ANTHROPIC_BASE_URL": bench.model.url, "ANTHROPIC_MODEL": "house-model"}
    write(home / ".claude/settings.json", json.dumps({"env": variables, "apiKeyHelper": "echo helped"}))
    assert await bench.run(Answer(ANSWER)) == ANSWER
    (request,) = bench.model.requests
    assert (request.model, request.headers["X-Api-Key"]) == ("house-model", "helped")
    assert bench.connection.utility_model == "house-model"


@on("claude")
@pytest.mark.parametrize("cloud", ["BEDROCK", "VERTEX"])
async def test_claude_on_a_cloud(bench, cloud):
    forget("ANTHROPIC_API_KEY")
    os.environ |= {
        f"CLAUDE_CODE_USE_{cloud}": "1",
        f"CLAUDE_CODE_SKIP_{cloud}_AUTH": "1",
        f"ANTHROPIC_{cloud}_BASE_URL": bench.model.url,
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "METADATA_SERVER_DETECTION": "none",
        "CLOUD_ML_REGION": "global",
        "ANTHROPIC_VERTEX_PROJECT_ID": "project",
    }
    assert await bench.run(Answer(ANSWER)) == ANSWER
    (request,) = bench.model.requests
    assert "claude-sonnet" in request.path
    assert cloud.title() in bench.connection.credential


@on("codex")
async def test_codex_keeps_the_users_login_and_model(bench, home):
    forget("OPENAI_API_KEY")
    write(home / ".codex/auth.json", json.dumps({"OPENAI_API_KEY": "from-the-login"}))
    write(home / ".codex/config.toml", f'model = "gpt-5.5"\nopenai_base_url = "{bench.model.url}"\nstale = 1')
    assert await bench.run(Answer(ANSWER)) == ANSWER
    (request,) = bench.model.requests
    assert (request.model, request.headers["Authorization"]) == ("gpt-5.5", "Bearer from-the-login")
    await bench.close()

    bench.open(base_url=bench.model.url)
    await bench.run()
    assert bench.model.requests[-1].headers["Authorization"] is None


@on("codex")
async def test_codex_keeps_the_users_own_provider(bench, home):
    forget()
    provider = f'name = "House"\nbase_url = "{bench.model.url}"\nenv_key = "OPENAI_API_KEY"'
    write(home / ".codex/config.toml", f'model_provider = "house"\n[model_providers.house]\n{provider}')
    bench.open(headers={"X-Team": "a"})
    assert await bench.run(Answer(ANSWER)) == ANSWER
    (request,) = bench.model.requests
    assert (request.headers["Authorization"], request.headers["X-Team"]) == (f"Bearer {KEY}", "a")
