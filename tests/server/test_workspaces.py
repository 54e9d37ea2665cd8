"""Workspaces, scopes and bad input in the server."""

import os
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from lsprotocol import types

from tests.support.editor import until
from tests.support.model import Prose, Status
from tests.support.repository import Repo
from tests.support.shop import BEFORE, DISCOUNT, EMPTY

PRICES = "shop/prices.py"
FAULT = [(1, "Undefined name `fault`")]


@pytest.fixture
def faulty(repo):
    repo.env["REVIEW_LSP_PROVIDER"] = "checks"
    return repo.change({"pkg/a.py": "1\n"}, {"pkg/a.py": "fault\n", "b.py": "fault\n"})


async def test_a_folder_below_the_root(faulty, start_editor):
    editor = await start_editor(faulty, folders=[faulty.root / "pkg"])
    await editor.review()
    assert editor.shown("pkg/a.py") == editor.shown("b.py") == FAULT


async def test_a_single_file_and_the_current_file(faulty, start_editor):
    editor = await start_editor(faulty, folders=[])
    editor.open("b.py")
    await editor.review(scope="file", uri=faulty.uri("b.py"))
    assert (editor.shown("pkg/a.py"), editor.shown("b.py")) == ([], FAULT)
    await editor.review()
    assert editor.shown("pkg/a.py") == FAULT


@pytest.mark.skipif(os.name == "nt", reason="needs a symlink")
async def test_a_symlinked_root_keeps_the_editors_spelling(faulty, start_editor, tmp_path):
    (link := tmp_path / "link é").symlink_to(faulty.root)
    editor = await start_editor(faulty, folders=[link])
    odd = (link / "b.py").as_uri().replace("%C3%A9", "%c3%a9")
    editor.open("b.py", uri=odd)
    await editor.review()
    assert {uri for uri, listed in editor.published.items() if listed} == {odd, (link / "pkg/a.py").as_uri()}


async def test_several_folders(faulty, start_editor, tmp_path):
    other = Repo(tmp_path / "other", faulty.env).write({"c.py": "fault\n"})
    editor = await start_editor(faulty, folders=[faulty.root, tmp_path / "home", other.root])
    editor.choose = lambda question, choices: str(other.root)
    await editor.review()
    assert list(editor.published) == [other.uri("c.py")]
    await editor.review(uri=faulty.uri("b.py"))
    assert editor.shown("b.py") == FAULT

    removed = types.WorkspaceFoldersChangeEvent([], [types.WorkspaceFolder(other.uri(), "other")])
    editor.client.workspace_did_change_workspace_folders(types.DidChangeWorkspaceFoldersParams(removed))
    await until(lambda: editor.published[other.uri("c.py")] == [])


@pytest.mark.parametrize(("problem", "said"), [("folder", "is not in a git work tree"), ("git", "git was not found")])
async def test_no_repository_and_no_git_are_told_only_when_asked(faulty, start_editor, tmp_path, problem, said):
    if problem == "git":
        faulty.env["PATH"] = str(tmp_path)
    editor = await start_editor(faulty, folders=[tmp_path / "home" if problem == "folder" else faulty.root])
    assert (await editor.command("status"), editor.messages) == ([], [])
    await editor.command("run")
    await until(lambda: editor.messages)
    assert editor.messages[0][0] == types.MessageType.Error and said in editor.messages[0][1]


async def test_the_server_survives_each_failure_and_earlier_findings_stay(shop, model, start_editor):
    editor = await start_editor(shop, options={"protocol": 1})
    await editor.review()
    healthy = model.script

    async def fails(said, **arguments):
        message = await editor.review(fresh=True, **arguments)
        assert message.startswith("Review failed.") and said in message and "\n" not in message
        status = await editor.status()
        assert (status["state"], len(status["findings"]), len(editor.shown(PRICES))) == ("failed", 2, 2)

    model.script = lambda request: Status(401)
    await fails("401")
    await fails("401", scope="file", uri=shop.uri(PRICES))
    model.script = lambda request: Prose("All good!")
    await fails("prose")
    await fails("api provider cannot be used", provider="api")
    await fails("'fast', 'standard' or 'deep'", depth="thorough")
    shop.write({".review-lsp.toml": "skp = 1\n"})
    await fails("Did you mean `skip`?")

    shop.write({".review-lsp.toml": None})
    model.script = healthy
    assert "1 important, 1 nit" in await editor.review()
    for arguments, said in (({"scope": "all"}, "no scope `all`"), ({"fresh": "yes"}, "`fresh` must be")):
        await editor.command("run", **arguments)
        await until(lambda said=said: said in editor.messages[-1][1])


async def test_with_no_provider_the_editor_is_told_that_no_model_looked(repo, start_editor):
    editor = await start_editor(repo.write({"a.txt": "1\n"}), options={"protocol": 1})
    assert "No model looked" in await editor.review()
    assert (await editor.status())["needsProvider"] and not (await editor.command("doctor"))["ok"]


async def test_the_choice_of_provider_is_asked_once_and_a_large_cost_each_time(shop, model, start_editor):
    del shop.env["REVIEW_LSP_PROVIDER"]
    shop.env |= {"OPENAI_API_KEY": "dummy", "REVIEW_LSP_CONFIRM_COST": "0"}
    editor = await start_editor(shop)
    editor.choose = lambda question, choices: "claude" if "claude" in choices else "Cancel"
    assert "Nothing was sent" in await editor.review() and not model.requests

    editor.choose = lambda question, choices: "Review"
    assert "1 important" in await editor.review()
    assert [choices for _, choices in editor.questions] == [["claude", "codex"], *[["Review", "Cancel"]] * 2]


async def test_a_clean_tree_offers_the_branch_and_remembers_it(shop, start_editor):
    shop.git("switch", "--create", "work")
    shop.commit()
    editor = await start_editor(shop, options={"protocol": 1})
    editor.choose = lambda question, choices: choices[0]
    await editor.command("run")
    await until(lambda: editor.ended == 2)
    await editor.review()

    assert editor.questions == [("Nothing changed in the working tree. Review instead:", ["The branch, against main"])]
    assert len(editor.shown(PRICES)) == 2
    assert (await (await start_editor(shop)).status())["scope"] == "branch against main"


async def test_a_commits_findings_are_placed_in_the_file_or_on_a_read_only_copy(shop, start_editor):
    commit = shop.commit()
    shop.write({PRICES: "# Cents.\n" + shop.read(PRICES).partition("\n\n")[0] + "\n"})
    editor = await start_editor(shop)
    await editor.review(scope="commit", commit=commit)

    assert editor.shown(PRICES) == [(3, EMPTY["title"])]
    ((uri, (found,)),) = [each for each in editor.published.items() if each[0] != shop.uri(PRICES)]
    copy = Path(unquote(urlsplit(uri).path))
    assert copy.read_text().splitlines()[found.range.start.line] == DISCOUNT["quote"]
    assert not copy.stat().st_mode & 0o222
    assert DISCOUNT["title"] in await editor.hover(copy, 5) and "Dismiss" in (actions := await editor.actions(copy, 5))
    assert not any(title.startswith("Apply fix") for title in actions)


@pytest.mark.parametrize(("theirs", "said"), [(0, "Upgrade the editor plugin"), (99, "Upgrade the server")])
async def test_mismatched_versions_say_which_side_to_upgrade(repo, start_editor, theirs, said):
    editor = await start_editor(repo.write(BEFORE), options={"protocol": theirs})
    await until(lambda: editor.messages)
    assert said in editor.messages[0][1]
