"""Findings after the review: they follow the text, are fixed, dismissed, asked about and shared."""

import pytest
from lsprotocol import types

from tests.support.editor import until
from tests.support.reviewer import Reviewer, finding, verdict
from tests.support.shop import AFTER, CALLER, DISCOUNT, EMPTY

PRICES = "shop/prices.py"
FIX = f"Apply fix: {DISCOUNT['title']}"


@pytest.fixture
async def editor(shop, start_editor):
    editor = await start_editor(shop, options={"protocol": 1})
    editor.open(PRICES)
    await editor.review()
    return editor


def lines(editor, name=PRICES):
    return [line for line, _ in editor.shown(name)]


async def test_findings_follow_typing_go_stale_vanish_and_return_on_undo(editor):
    editor.type(PRICES, (2, 0), (2, 0), "# A form feed\f and a line separator\u2028 end no line.\n")
    await editor.settle()
    assert lines(editor) == [2, 7] and FIX in await editor.actions(PRICES, 6)

    editor.type(PRICES, (6, 11), (6, 16), "price")
    await editor.settle()
    stale = editor.diagnostics(PRICES)[1]
    assert (stale.message, stale.severity) == (f"{DISCOUNT['title']} (stale)", types.DiagnosticSeverity.Information)
    assert FIX not in await editor.actions(PRICES, 6) and "Suggested fix" not in await editor.hover(PRICES, 6)

    editor.type(PRICES, (6, 0), (7, 0), "")
    await editor.settle()
    assert lines(editor) == [2]
    editor.type(PRICES, (6, 0), (6, 0), DISCOUNT["quote"] + "\n")
    await editor.settle()
    assert editor.shown(PRICES)[1] == (7, DISCOUNT["title"]) and FIX in await editor.actions(PRICES, 6)


async def test_findings_follow_the_disk_a_discarded_buffer_and_a_rename(shop, editor):
    editor.type(PRICES, (0, 0), (0, 0), "\n\n\n")
    await until(lambda: lines(editor) == [5, 9])
    editor.close(PRICES)
    await until(lambda: lines(editor) == [2, 6])
    shop.edit(PRICES, "def average", "# Cents.\ndef average")
    shop.edit("shop/report.py", "from shop", "# Reports.\nfrom shop")
    await until(lambda: lines(editor) == [3, 7])

    editor.open(PRICES)
    shop.git("mv", PRICES, "shop/money.py")
    await until(lambda: (lines(editor), lines(editor, "shop/money.py")) == ([], [3, 7]))
    assert "report.py#L6" in await editor.hover("shop/money.py", 2)


async def test_a_fix_is_versioned_and_keeps_line_ends_and_indentation(repo, model, start_editor):
    repo.write({"a.go": "func f() {\r\n\tuse(p)\r\n}\r\n"})
    model.script = Reviewer(finding("a.go", 2, "use(p)", "Nil", fix="if p != nil {\n    use(p)\n}"))
    editor = await start_editor(repo)
    await editor.review()
    await editor.command("fix", id=editor.diagnostics("a.go")[0].code)
    editor.open("a.go")
    editor.type("a.go", (0, 0), (0, 0), "// F.\r\n")
    edits = [editor.edits[0], (await editor.actions("a.go", 2))["Apply fix: Nil"].edit]

    for edit, version, line in zip(edits, (None, 2), (1, 2), strict=True):
        (change,) = edit.document_changes
        whole = types.Range(types.Position(line, 0), types.Position(line, 7))
        assert change.text_document.version == version
        assert list(change.edits) == [types.TextEdit(whole, "\tif p != nil {\r\n\t\tuse(p)\r\n\t}")]


async def test_review_fix_dismiss_review_restart_review(shop, model, editor, start_editor):
    (edit,) = (await editor.actions(PRICES, 5))[FIX].edit.document_changes[0].edits
    editor.type(PRICES, (5, 0), (5, edit.range.end.character), edit.new_text)
    shop.edit(PRICES, DISCOUNT["quote"], edit.new_text)
    editor.typed = "There is always an order."
    await editor.perform((await editor.actions(PRICES, 1))["Dismiss with a reason…"])
    model.script = Reviewer(EMPTY, verdicts={DISCOUNT["title"]: verdict("refuted")})

    assert "0 new, 0 still open, 1 fixed" in await editor.review()
    await editor.stop()
    model.requests.clear()
    restarted = await start_editor(shop, options={"protocol": 1})
    await restarted.review()
    status = await restarted.status()
    assert (restarted.shown(PRICES), model.requests, status["verdict"]["correctness"]) == ([], [], "correct")
    assert [each["reason"] for each in status["dismissed"]] == ["There is always an order."]

    restarted.choose = lambda question, choices: choices[0]
    await restarted.command("dismiss", undo=True)
    assert restarted.shown(PRICES) == [(2, EMPTY["title"])]


async def test_two_editors_and_the_command_share_findings_and_dismissals(shop, start_editor):
    one = await start_editor(shop)
    names = [each["id"] for each in shop.review().data["findings"]]
    await until(lambda: lines(one) == [2, 6])
    other = await start_editor(shop)
    await until(lambda: lines(other) == [2, 6])

    await one.command("dismiss", id=names[0])
    await until(lambda: lines(other) == [2])
    assert shop.findings().titles == [EMPTY["title"]]
    shop.run("dismiss", names[1])
    await until(lambda: lines(one) == lines(other) == [])


async def test_an_answer_joins_the_hover(model, editor):
    model.script.roles["question"] = {"reasoning": "On a day with no orders.", "evidence": [CALLER]}
    editor.typed = "When is it empty?"
    assert "On a day with no orders." in await editor.finish("ask", uri=editor.repo.uri(PRICES), line=2)
    assert "**You asked:** When is it empty?\n\nOn a day with no orders.\n\n- `return average" in await editor.hover(
        PRICES, 1
    )


async def test_a_review_that_cannot_be_saved_still_shows(shop, start_editor):
    (shop.root / ".git" / "review-lsp").write_text("in the way")
    editor = await start_editor(shop)
    assert "was not saved" in await editor.review()
    shop.write({PRICES: AFTER[PRICES].replace("def average", "# Cents.\n        def average")})
    await until(lambda: lines(editor) == [3, 7])
