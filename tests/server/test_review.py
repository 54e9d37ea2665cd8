"""A review from the editor: progress, diagnostics, hovers and copying."""

import threading

import pytest
from lsprotocol import types

from tests.support.editor import until
from tests.support.model import Answer, Stall, Status
from tests.support.reviewer import Reviewer, finding, verdict
from tests.support.shop import DISCOUNT, EMPTY

PRICES = "shop/prices.py"
Level = types.DiagnosticSeverity


async def test_findings_appear_in_a_file_that_is_not_open(shop, start_editor):
    editor = await start_editor(shop)
    message = await editor.review()

    assert [(d.range.start.line, d.severity, d.source, d.message) for d in editor.diagnostics(PRICES)] == [
        (1, Level.Warning, "ai-review", EMPTY["title"]),
        (5, Level.Error, "ai-review", DISCOUNT["title"]),
    ]
    assert message.startswith("AI review: 1 important, 1 nit in 1 file.")
    assert "ANTHROPIC_API_KEY" in message
    assert [each["kind"] for each in (editor.progress[0], editor.progress[-1])] == ["begin", "end"]
    assert any("agents at work" in each.get("message", "") for each in editor.progress)


async def test_the_hover_and_the_copies_say_why(shop, start_editor):
    editor = await start_editor(shop, options={"protocol": 1})
    await editor.review()
    name = editor.diagnostics(PRICES)[0].code

    assert await editor.hover(PRICES, 1, 12) == (
        f"**An empty list divides by zero**\n\nnit · P2 normal · confirmed · `{name}`\n\n"
        "An empty list divides by zero, whenever this line runs.\n\n"
        "**Reasoning:** `summary` passes an empty list on a day with no orders.\n\n"
        "**Evidence**\n- `return average([order.cents for order in orders])` "
        f"in [`shop/report.py:5`]({shop.uri('shop/report.py')}#L5)"
    )
    assert await editor.hover(PRICES, 0) is None

    editor.open(PRICES)
    editor.type(PRICES, (0, 0), (0, 0), "import math\n")
    actions = await editor.actions(PRICES, 6)
    assert await editor.perform(actions["Copy finding"]) == (
        "### Charges the discount instead of the price\n\n`shop/prices.py:7` · important · P1 urgent · confirmed\n\n"
        "Charges the discount instead of the price, whenever this line runs.\n\n"
        "**Suggested fix**\n```diff\n- return cents * percent // 100\n+ return cents * (100 - percent) // 100\n```\n\n"
        "**Reasoning:** Nothing upstream prevents it.\n"
    )
    everything = await editor.perform(actions["Copy all findings"])
    assert everything.index("shop/prices.py:7") < everything.index("shop/prices.py:3")
    prompt = await editor.perform(actions["Copy all as a prompt for a coding agent"])
    assert prompt.startswith("A code review raised") and "`shop/prices.py:3`" in prompt
    assert editor.notified["clipboard"][-1] == {"text": prompt, "message": "Copied 2 findings."}


@pytest.mark.parametrize(("encoding", "start"), [("utf-8", 22), ("utf-16", 19), ("utf-32", 18)])
async def test_columns_are_exact_in_each_encoding(repo, start_editor, encoding, start):
    repo.env["REVIEW_LSP_PROVIDER"] = "checks"
    repo.change({"a.py": "x = 1\n"}, {"a.py": 'x = 1\nprint("café 🙂" + (missing))\n'})
    editor = await start_editor(repo, encoding)
    await editor.review()

    def columns():
        (found,) = editor.diagnostics("a.py")
        return found.range.start.character, found.range.end.character

    assert columns() == (start, start + len("missing"))
    editor.open("a.py")
    editor.type("a.py", (1, start), (1, start), "  ")
    await editor.settle()
    assert columns() == (start + 2, start + 2 + len("missing"))


async def test_unsaved_buffers_are_reviewed_and_stay_unsaved(repo, model, start_editor):
    repo.commit({"a.js": "let a = 1;\n", ".gitignore": "ignored.js\n"})
    model.script = Reviewer(
        finding("a.js", 2, "eval(input);", "Runs its input"), finding("new.js", 1, "loop()", "Loops")
    )
    editor = await start_editor(repo)
    editor.open("a.js", "let a = 1;\neval(input);\n")
    editor.open("new.js", "loop()\n")
    editor.open("ignored.js", "private()\n")
    await editor.review()

    assert (editor.shown("a.js"), editor.shown("new.js")) == ([(2, "Runs its input")], [(1, "Loops")])
    assert not any("private()" in request.prompt for request in model.requests)
    assert repo.git("status", "--porcelain") == ""


async def test_a_finding_shows_while_the_finder_still_writes_and_the_user_types(shop, model, start_editor):
    go_on = threading.Event()
    model.script = Reviewer(bugs=Answer({"findings": [EMPTY, DISCOUNT]}, pause=go_on))
    editor = await start_editor(shop)
    editor.open(PRICES)
    await editor.command("run")
    await until(lambda: editor.shown(PRICES) == [(2, EMPTY["title"])])

    editor.type(PRICES, (0, 0), (0, 0), "# Prices are in cents.\n")
    await editor.command("run")
    await until(lambda: editor.messages)
    assert "already running" in editor.messages[0][1]
    go_on.set()
    await until(lambda: editor.ended)

    assert editor.shown(PRICES) == [(3, EMPTY["title"]), (7, DISCOUNT["title"])]
    assert len(model.requests) == 4  # two finders and two validators, once


@pytest.mark.parametrize("provider", ["claude", "codex", "api"])
async def test_a_finding_shows_at_its_verdict_and_gets_its_reasoning_and_fix_later(shop, model, start_editor, provider):
    shop.env.pop("REVIEW_LSP_MODEL", None)
    shop.env |= model.env(provider)
    go_on = threading.Event()
    said = {
        DISCOUNT["title"]: verdict(reasoning="The shop loses money", fix_ok=True),
        EMPTY["title"]: verdict("refuted"),
    }
    model.script = Reviewer(EMPTY, DISCOUNT, verdicts={title: Answer(each, go_on) for title, each in said.items()})
    editor = await start_editor(shop)
    await editor.command("run")
    await until(lambda: editor.shown(PRICES) and len(model.requests) == 4)

    async def seen():
        actions = await editor.actions(PRICES, 5)
        reasoned = "The shop loses money" in await editor.hover(PRICES, 5)
        return editor.shown(PRICES), reasoned, any(title.startswith("Apply fix") for title in actions)

    assert await seen() == ([(6, DISCOUNT["title"])], False, False)
    go_on.set()
    await until(lambda: editor.ended)
    assert await seen() == ([(6, DISCOUNT["title"])], True, True)


@pytest.mark.parametrize(("again", "left"), [(verdict("refuted"), []), (Status(401), ["unverified"])])
async def test_a_verdict_whose_answer_breaks_off_does_not_stand(shop, model, start_editor, again, left):
    replies = iter([Answer('{"verdict": "confirmed", "reasoning": oops'), again])
    model.script = Reviewer(DISCOUNT, validator=lambda request: next(replies))
    editor = await start_editor(shop)
    await editor.review()
    assert len(editor.shown(PRICES)) == len(left)
    assert [each["verification"] for each in shop.findings().data["findings"]] == left


@pytest.mark.parametrize("how", ["command", "progress"])
async def test_cancelling_keeps_earlier_findings(shop, model, start_editor, how):
    editor = await start_editor(shop)
    await editor.review()
    model.script, asked = (lambda request: Stall()), len(model.requests)
    await editor.command("run", fresh=True)
    await until(lambda: len(model.requests) > asked)
    if how == "command":
        await editor.command("cancel")
    else:
        editor.client.window_work_done_progress_cancel(types.WorkDoneProgressCancelParams(editor.progress[-1]["token"]))
    await until(lambda: editor.ended == 2 and model.abandoned.is_set())
    await editor.settle()

    assert editor.messages[-1][1].startswith("Review cancelled.")
    assert len(editor.shown(PRICES)) == 2


async def test_clear_hides_findings_until_the_next_review(shop, model, start_editor):
    editor = await start_editor(shop)
    await editor.review()
    await editor.command("clear")
    assert editor.shown(PRICES) == []
    assert shop.findings().titles == []

    asked = len(model.requests)
    await editor.review()
    assert (len(editor.shown(PRICES)), len(model.requests)) == (2, asked)


async def test_levels_and_the_lowest_priority_are_settings_that_apply_at_once(shop, start_editor):
    editor = await start_editor(shop, options={"settings": {"level_p1": "warning"}})
    await editor.review()
    assert [each.severity for each in editor.diagnostics(PRICES)] == [Level.Warning, Level.Warning]

    def configure(**settings):
        editor.client.workspace_did_change_configuration(types.DidChangeConfigurationParams({"review-lsp": settings}))

    configure(lowest_priority=1)
    await until(lambda: [each.severity for each in editor.diagnostics(PRICES)] == [Level.Error])
    configure(depht="fast")
    await until(lambda: "unknown key `depht`. Did you mean `depth`?" in editor.messages[-1][1])
    assert len(editor.diagnostics(PRICES)) == 1


async def test_an_editor_with_no_plugin_runs_and_copies_by_code_actions(shop, start_editor):
    editor = await start_editor(shop)
    on_save = {"only": ["source"], "trigger_kind": types.CodeActionTriggerKind.Automatic}
    assert await editor.actions(PRICES, 0, **on_save) == {}
    await editor.perform((await editor.actions(PRICES, 0, only=["source"]))["Run AI review"])
    await until(lambda: editor.ended)

    text = await editor.command("copy")
    with open(editor.messages[-1][1].removeprefix("Wrote 2 findings to "), encoding="utf-8") as written:
        assert written.read() == text
    assert any("validator" in each["line"] for each in editor.notified["log"])
