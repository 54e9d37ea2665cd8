"""Requests through the server: choosing one, browsing it, and every way of leaving it."""

import psutil

from tests.hosts.conftest import AFTER, checkouts, have_ended, on_both, state_of
from tests.support.editor import until
from tests.support.model import Stall
from tests.support.reviewer import Reviewer, finding, role_of, verdict


def shown_in_checkout(editor):
    own = editor.repo.uri()
    published = ((uri, each) for uri, found in editor.published.items() if not uri.startswith(own) for each in found)
    return [(uri, each.range.start.line + 1, each.message) for uri, each in published]


@on_both
async def test_choosing_a_request_browsing_it_and_leaving(forge, author, user, proposal, start_editor):
    forge.propose(author, {"old.txt": "old\n"}, number=5, is_open=False)
    forge.propose(author, {"new.txt": "new\n"}, number=8, title="Add a file")
    editor = await start_editor(user.write({"mine.py": "print(own)\n"}))
    await editor.review()
    own, before = editor.shown("mine.py"), state_of(user)
    assert own

    editor.choose = lambda question, choices: choices[0]
    await editor.command("run", scope="pr")
    await until(lambda: editor.ended == 3)
    assert editor.questions[-1][1] == ["#7 Simplify the prices (contributor)", "#8 Add a file (contributor)"]
    assert shown_in_checkout(editor) == [((checkouts(user)[0] / "app.py").as_uri(), 30, "Undefined name `missing`")]
    assert editor.shown("mine.py") == []
    assert (checkouts(user)[0] / "README.md").read_text() == "A shop.\n"

    await editor.command("run", uri=user.uri())  # again, by the request's name
    await until(lambda: editor.ended == 5)
    assert shown_in_checkout(editor) == [((checkouts(user)[0] / "app.py").as_uri(), 30, "Undefined name `missing`")]

    await editor.command("leave")
    await until(lambda: editor.shown("mine.py") == own)
    assert (shown_in_checkout(editor), checkouts(user), state_of(user)) == ([], [], before)


async def test_a_long_discussion_is_summarised_and_cancelling_removes_the_checkout(
    forge, author, user, model, start_editor
):
    comments = [("ann", f"Remark {index}. " + "This needs more thought. " * 10) for index in range(40)]
    forge.propose(author, AFTER, comments=comments)
    found = finding("app.py", 30, "value_30 = missing", "Drops the thirtieth price")
    model.script = Reviewer(found, summary=verdict(reasoning="Ann doubts it."), validator=Stall())
    editor = await start_editor(user, options={"settings": {"utility_model": "claude-small"}})
    await editor.command("run", scope="pr", pr="7")
    await until(lambda: "validator" in map(role_of, model.requests))

    asked = {role_of(request): request for request in model.requests}
    assert (asked["summary"].model, "Remark 39." in asked["summary"].prompt) == ("claude-small", True)
    assert "Ann doubts it." in asked["bugs"].prompt and "Remark 39." not in asked["bugs"].prompt
    assert checkouts(user)
    await editor.command("cancel")
    await until(lambda: not checkouts(user))


async def test_a_crash_leaves_no_process_and_the_next_start_only_the_user_s_worktrees(
    forge, author, user, proposal, start_editor, tmp_path
):
    # One of them is on a drive that is not mounted, so `git worktree prune` would take it.
    user.git("worktree", "add", "--quiet", tmp_path / "away")
    (tmp_path / "away").rename(tmp_path / "unmounted")
    before = state_of(user)
    browsing = await start_editor(user)
    await browsing.command("run", scope="pr", pr="7")
    await until(lambda: browsing.ended == 2)
    in_use = checkouts(user)
    user.review()
    assert checkouts(user) == in_use != []

    forge.propose(author, {"b.txt": "b\n"}, number=8)
    forge.stall = "/git-upload-pack$"
    with user.start("review", "--pr", "8") as fetching:
        await until(forge.stalled.is_set)
        children = psutil.Process(fetching.pid).children(recursive=True)
        fetching.kill()
    browsing.process.kill()
    await browsing.process.wait()
    await until(lambda: have_ended(children))

    await start_editor(user)
    await until(lambda: not checkouts(user))
    assert state_of(user) == before
