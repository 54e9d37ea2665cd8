"""Each command and format, on a small and a large change. The model answers at once."""

import sys

from benchmarks.speed import inputs
from benchmarks.speed.server import SMALL_SHARDS
from benchmarks.speed.timing import Row, command_time, median
from review_lsp.core.runs import Scope
from review_lsp.git.repository import Repository
from review_lsp.git.scopes import open_snapshot
from review_lsp.git.worktree import Overlay
from review_lsp.review.material import gather
from review_lsp.review.tools import Tools
from tests.support.repository import COMMAND

_IMPORTS = {"claude": "claude_agent_sdk", "codex": "pydantic.main", "api": "pydantic_ai.models.anthropic"}
_LIBRARIES = "asyncio, pydantic.main, git, typer"


def rows(folder, models):
    for label, files, changed in (("small", 100, 3), ("large", 10_000, 150)):
        repo = inputs.repository(folder / label, files)
        inputs.plant(repo, changed)
        repo.env |= models["api"] | SMALL_SHARDS
        yield from _commands(repo, models, f"{label}: ", changed)
        yield _search(repo, f"{label}: ")


def _commands(repo, models, label, changed):
    def python(imports):
        return command_time(repo, sys.executable, "-c", f"import {imports}")

    def ours(*arguments, runs=5):
        return command_time(repo, COMMAND, *arguments, runs=runs)

    review = ("review", "--fail-on", "never")
    libraries, status = python(_LIBRARIES), command_time(repo, "git", "status", "--porcelain")
    both = "our libraries' import and git status", libraries + status
    if changed < 10:
        yield Row("--version", ours("--version"), "typer's import", python("typer"))
        yield Row("doctor", ours("doctor"), "our libraries' import", libraries)
    yield Row(f"{label}the checks", ours(*review, "--provider", "checks", "--fresh"), *both)
    yield Row(f"{label}--dry-run", ours("review", "--dry-run", "--fresh"), *both)
    for provider, imports in _IMPORTS.items():
        repo.env.pop("REVIEW_LSP_MODEL", None)
        repo.env |= models[provider]
        waited = ours(*review, "--fresh", runs=3 if changed < 10 else 1)
        agents = len(repo.review("--fresh").data["agents"])
        yield Row(
            f"{label}a review on `{provider}`", waited, "its library's import", python(imports), note=f"{agents} agents"
        )
    yield Row(f"{label}a second review", ours(*review), *both)
    for form in ("text", "json", "markdown", "sarif", "github"):
        yield Row(f"{label}findings as {form}", ours("findings", "--format", form), "our libraries' import", libraries)
    name = repo.findings().data["findings"][0]["id"]
    for arguments in (("dismiss", name), ("log",)):
        yield Row(f"{label}{arguments[0]}", ours(*arguments), "our libraries' import", libraries)


def _search(repo, label):
    pattern = r"def cart_1\d*_2\("
    with open_snapshot(Repository.at(repo.root).open(), Scope(), Overlay()) as snapshot:
        material = gather(snapshot, Scope(), (), [])
        waited = median(lambda: Tools(material, 16_000).call("grep", {"pattern": pattern}))
    return Row(
        f"{label}an agent's search", waited, "git grep", command_time(repo, "git", "grep", "-P", pattern, "HEAD")
    )
