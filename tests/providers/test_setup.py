"""Which providers are usable, with which models, at what price."""

import os
import subprocess
import sys

import pytest

from review_lsp.core.usage import Price
from review_lsp.providers import survey
from review_lsp.providers.prices import context_of, price_of
from review_lsp.providers.protocol import Connection
from tests.providers.harness import availability, settings_with, write

LOCAL = "http://127.0.0.1:8080/v1"


@pytest.mark.parametrize(
    ("variables", "values", "usable"),
    [
        ([], {}, []),
        (["ANTHROPIC_API_KEY"], {}, ["claude"]),
        (["ANTHROPIC_API_KEY"], {"base_url": LOCAL}, ["claude"]),
        (["ANTHROPIC_API_KEY"], {"claude_path": "./claude"}, []),
        (["ANTHROPIC_API_KEY", "OPENAI_API_KEY"], {}, ["claude", "codex"]),
        (["ANTHROPIC_API_KEY", "OPENAI_API_KEY"], {"model": "anthropic:claude-opus-5-6"}, ["api"]),
        ([], {"model": "ollama:qwen3:8b"}, ["api"]),
        ([], {"model": "openai:gpt-5.5"}, []),
        (["OPENAI_API_KEY"], {"model": "openai:gpt-5.5", "utility_model": "ollama:small"}, []),
    ],
)
def test_what_is_usable(variables, values, usable):
    os.environ |= dict.fromkeys(variables, "a-secret-value")
    found = survey(settings_with(**values))
    assert [one.name for one in found if one.connection] == usable
    assert all(one.advice and "\n" not in one.advice for one in found)
    assert "a-secret-value" not in repr(found)


def test_a_claude_subscription_is_not_used(home):
    write(home / ".claude/.credentials.json", "{}")
    found = availability("claude")
    assert found.connection is None
    assert "subscription" in found.advice


@pytest.mark.parametrize(("name", "model"), [("claude", None), ("codex", None), ("api", "openai:gpt-5.5")])
def test_the_utility_model_is_cheaper_but_is_not_assumed_of_another_endpoint(name, model):
    os.environ |= {"ANTHROPIC_API_KEY": "key", "OPENAI_API_KEY": "key"}
    usual = availability(name, model=model).connection
    review, utility = (price_of(usual, m, settings_with()) for m in (usual.model, usual.utility_model))
    assert review.output > utility.output > 0
    assert context_of(usual, usual.model, settings_with()) >= 200_000
    elsewhere = availability(name, model=model, base_url="http://me:password@127.0.0.1/v1").connection
    assert elsewhere.utility_model == elsewhere.model
    assert elsewhere.credential.endswith(" at http://127.0.0.1/v1")


def test_a_local_server_gets_the_chat_api_and_needs_no_key():
    for model in ("openai:qwen3:8b", "qwen3:8b"):
        connection = availability("api", provider="api", model=model, base_url=LOCAL).connection
        assert (connection.model, connection.credential) == ("openai-chat:qwen3:8b", f"no key at {LOCAL}")


def test_prices_and_context():
    claude, local = Connection("claude", "", "", ""), Connection("api", "", "", "")
    for name in ("claude-haiku-4-5", "claude-haiku-4-5-20251001", "claude-haiku-4-5@20251001"):
        assert price_of(claude, name, settings_with()) == Price(1, 0.1, 1.25, 5)
    assert price_of(claude, "us.anthropic.claude-haiku-4-5-20251001-v1:0", settings_with()).input >= 1
    assert price_of(claude, "claude-haiku-4-5", settings_with(price_output=0)) == Price(1, 0.1, 1.25, 0)
    assert price_of(local, "ollama:mine", settings_with()) is None
    assert price_of(local, "ollama:mine", settings_with(price_input=2, price_output=3)) == Price(2, 2, 2, 3)
    assert context_of(local, "ollama:mine", settings_with()) == 32_000
    assert context_of(claude, "sonnet", settings_with(context_tokens=16_000)) == 16_000


def test_libraries_are_imported_late_and_only_the_one_needed():
    program = """
import sys
from review_lsp.config import Settings
from review_lsp.providers import open_provider, prices, survey
from review_lsp.providers.protocol import Persona
def loaded():
    print(*sorted({"anthropic", "claude_agent_sdk", "genai_prices", "mcp", "openai"} & set(sys.modules)))
settings = Settings(model="ollama:mine")
connection = survey(settings)[2].connection
loaded()
open_provider(connection, settings, Persona("", (), {}, ""))
loaded()
"""
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    before, after = printed.splitlines()
    assert before == ""
    assert set(after.split()) - {"genai_prices"} == {"openai"}
