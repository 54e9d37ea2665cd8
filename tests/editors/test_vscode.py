"""The packaged extension, in one VS Code window that all these tests share."""

import json
import os
import re
import sys
import uuid
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

from review_lsp.store import Store
from tests.editors.vscode import CodeServer, Window, package, until
from tests.hosts.forge import Forge
from tests.support.environment import clean_environment
from tests.support.model import KEY, ScriptedModel, Stall, Status
from tests.support.programs import need
from tests.support.repository import COMMAND, Repo
from tests.support.reviewer import Reviewer, finding, verdict
from tests.support.shop import AFTER, BEFORE, DISCOUNT, EMPTY, VERDICTS

pytestmark = [
    pytest.mark.xdist_group("vscode"),
    pytest.mark.skipif(os.name == "nt", reason="code-server does not run on Windows"),
]

PRICES = "shop/prices.py"
IMPORTANT, NIT = DISCOUNT["title"], EMPTY["title"]
USER_CONFIG = 'model = "anthropic:claude-sonnet-5-5"\n'


@dataclass
class Desk:
    folder: Path
    model: ScriptedModel
    forge: Forge
    repo: Repo
    vscode: CodeServer
    window: Window

    @property
    def config(self):
        return self.folder / "home/.config/review-lsp/config.toml"

    @property
    def on_path(self):
        return self.folder / "bin/review-lsp"

    def servers(self):
        children = psutil.Process(self.vscode.pid).children(recursive=True)
        return [each for each in children if command_line(each)[-2:] == [str(self.on_path), "serve"]]

    def review(self, outcome="1 important, 1 nit", command="Review Afresh"):
        self.window.command(command)
        self.window.toast(outcome)
        self.window.clear_toasts()


def command_line(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []


def set_traps(repo, sprung):
    """Every way in which a workspace could have its own code run, or the user's code sent elsewhere."""
    program = repo.root / "tools/review-lsp"
    settings = {"serverPath": str(program), "apiKeyCommand": str(program), "provider": "checks", "maxCost": 0}
    repo.write(
        {
            "tools/review-lsp": f"#!/bin/sh\ntouch '{sprung}'\n",
            "sitecustomize.py": f"open({str(sprung)!r}, 'w')\n",
            ".vscode/settings.json": json.dumps({f"aiReview.{name}": value for name, value in settings.items()}),
        }
    )
    program.chmod(0o755)
    return {"PATH": os.pathsep.join((str(program.parent), "tools", repo.env["PATH"])), "PYTHONPATH": f"{repo.root}:."}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    for program in ("code-server", "chromium", "npm"):
        need(program)
    folder = tmp_path_factory.mktemp("vscode")
    env = clean_environment(folder / "home")
    # The server is on PATH through one link, which a test can take away.
    (folder / "bin").mkdir()
    (folder / "bin/review-lsp").symlink_to(COMMAND)
    others = (entry for entry in os.get_exec_path(env) if not Path(entry, "review-lsp").exists())
    env["PATH"] = os.pathsep.join((str(folder / "bin"), *others))
    (folder / "home/.config/review-lsp").mkdir()
    with ScriptedModel(Reviewer()) as model, Forge("github", folder / "forge", env) as forge:
        env["REVIEW_LSP_BASE_URL"] = model.url
        repo = Repo(folder / "shop", env)
        traps = set_traps(repo, folder / "sprung")
        repo.commit(BEFORE)
        with CodeServer(folder, env | traps, package(folder)) as vscode:
            window = vscode.open(repo.root)
            window.trust()
            yield Desk(folder, model, forge, repo, vscode, window)


@pytest.fixture
def desk(shared):
    """The shop's faulty change, not yet reviewed, with the findings view open."""
    window = shared.window
    shared.config.write_text(USER_CONFIG)
    shared.repo.git("clean", "--force")
    shared.repo.write(AFTER)
    shared.model.script = Reviewer(EMPTY, DISCOUNT, verdicts=dict(VERDICTS))
    shared.model.requests.clear()
    window.show_findings()
    yield shared
    window.page.keyboard.press("Escape")
    if window.is_configured:
        window.configure()
    store = Store(shared.repo.root / ".git/review-lsp")
    for dismissal in store.dismissals():  # one that a failed test left would fail all the rest
        store.restore(dismissal.finding.id)
    window.command("Close All Editors", "View")
    window.command("Clear Findings")
    expect(window.status).to_have_text(re.compile(r"AI review$"))
    window.clear_toasts()


@pytest.fixture
def window(desk):
    return desk.window


def test_a_review_from_source_control_shows_squiggles_rows_and_a_hover(desk, window):
    window.page.keyboard.press("Control+Shift+G")
    window.sidebar.locator(".pane-header", has_text="Changes").first.hover()
    window.sidebar.get_by_role("button", name="Run AI review").click()
    window.toast("1 important, 1 nit").get_by_role("button", name="Show Findings").click()

    expect(window.status).to_have_text(re.compile(r"AI review: 1 important, 1 nit · \$0\.\d+$"))
    expect(window.rows).to_contain_text(["Needs fixing", "working tree", "Important", IMPORTANT, "Nits", NIT])
    window.go_to(NIT)
    expect(window.page.locator('[id="status.editor.selection"]')).to_have_text("Ln 2, Col 12")
    expect(window.squiggles("error")).to_have_count(1)
    expect(window.squiggles("warning")).to_have_count(1)
    hover = window.hover()
    expect(hover).to_contain_text("summary passes an empty list on a day with no orders.")
    hover.get_by_text("shop/report.py:5").click()
    expect(window.editor).to_contain_text("def summary(orders):")

    window.command("Show Prompts")
    expect(window.page.get_by_role("tab", name="Prompts")).to_be_visible()
    expect(window.editor).to_contain_text("────")


def test_findings_are_copied_to_the_clipboard(desk, window):
    desk.review()

    one = window.copied(lambda: window.press_on_row(NIT, "Copy Finding"))
    assert one.startswith(f"### {NIT}\n\n`shop/prices.py:2`") and IMPORTANT not in one
    prompt = window.copied(lambda: window.choose_on_row(IMPORTANT, "Copy as a Prompt"))
    assert prompt.startswith("A code review raised") and IMPORTANT in prompt and NIT not in prompt
    everything = window.copied(lambda: window.command("Copy All Findings"))
    assert everything.startswith("## AI review") and IMPORTANT in everything and NIT in everything


def test_a_fix_is_applied_from_the_row_or_as_a_quick_fix(desk, window):
    desk.review()
    window.go_to(IMPORTANT)

    for apply in (lambda: window.quick_fix("Apply fix"), lambda: window.press_on_row(IMPORTANT, "Apply Fix")):
        apply()
        expect(window.editor).to_contain_text("cents * (100 - percent) // 100")
        expect(window.squiggles("error")).to_have_count(0)
        expect(window.status).not_to_contain_text("1 important")
        window.command("Revert File", "File")
        expect(window.status).to_contain_text("1 important")
        expect(window.squiggles("error")).to_have_count(1)


def test_a_dismissal_is_listed_with_its_reason_and_undone(desk, window):
    desk.review()
    window.go_to(NIT)
    window.command("Dismiss with a Reason…")
    window.answer("Why dismiss it?", "Never called without orders")

    expect(window.squiggles("warning")).to_have_count(0)
    window.row(re.compile("^Dismissed")).click()
    window.press_on_row("Never called without orders", "Undo Dismissal")
    expect(window.squiggles("warning")).to_have_count(1)
    expect(window.row(re.compile("^Dismissed"))).to_have_count(0)


def test_choices_that_do_not_fit_a_notification_come_as_a_quick_pick(desk, window):
    desk.review()
    for title in (IMPORTANT, NIT):
        window.press_on_row(title, "Dismiss Finding")
        expect(window.row(title)).to_have_count(0)

    window.command("Undo Dismissal")
    window.pick(NIT)
    expect(window.status).to_contain_text("1 nit, 1 dismissed")
    window.command("Undo Dismissal")
    window.pick(IMPORTANT)
    expect(window.status).to_contain_text("1 important, 1 nit ·")


def test_an_answer_joins_the_hover(desk, window):
    desk.model.script.roles["question"] = verdict(reasoning="Only on a day with no orders.")
    desk.review()
    window.choose_on_row(NIT, "Ask About Finding")
    window.answer(f"Ask about: {NIT}", "When does this happen?")

    window.toast("Only on a day with no orders.")
    window.go_to(NIT)
    expect(window.hover()).to_contain_text(re.compile(r"When does this happen\?\s*Only on a day with no orders"))


def test_a_running_review_shows_its_stage_refuses_another_and_is_cancelled(desk, window):
    desk.model.script = Reviewer(EMPTY, DISCOUNT, verdicts={IMPORTANT: Stall()})
    desk.model.abandoned.clear()
    window.command("Review Afresh")
    expect(window.status).to_contain_text("1 of 2")
    expect(window.row(NIT)).to_be_visible()

    window.command("Run AI review")
    window.toast("already running")
    window.sidebar.get_by_role("button", name="Cancel").click()
    expect(window.status).to_contain_text("cancelled")
    until(desk.model.abandoned.is_set)


def test_a_failure_says_why_and_never_looks_clean(desk, window):
    desk.model.script = lambda request: Status(401)
    window.command("Review Afresh")

    window.toast("HTTP 401").get_by_role("button", name="Show Log").click()
    expect(window.page.locator(".part.panel")).to_contain_text("Review failed")
    expect(window.status).to_contain_text("AI review: failed")
    expect(window.sidebar.locator(".message")).to_contain_text("HTTP 401")
    expect(window.rows).to_contain_text(["Review failed", "Not reviewed", PRICES])
    window.command("Toggle Panel Visibility", "View")


def test_settings_apply_at_once_and_unset_ones_leave_config_toml_alone(desk, window):
    desk.config.write_text(f'{USER_CONFIG}depth = "fast"\n')
    desk.review()
    expect(window.row(NIT)).to_contain_text("unverified")
    window.go_to(NIT)
    servers = desk.servers()

    window.configure(levelP2="error", depth="standard", groupBy="file", skip=["*.txt"])
    expect(window.squiggles("error")).to_have_count(2)
    desk.repo.write({"notes.txt": "A note\n"})
    desk.review()
    expect(window.rows).to_contain_text(["prices.py", f"{NIT}line 2", f"{IMPORTANT}line 6", "notes.txtskipped"])
    expect(window.row("unverified")).to_have_count(0)
    assert desk.servers() == servers != []


def test_options_choose_the_scope_depth_and_focus(desk, window):
    window.command("Review with Options…")
    for label in ("Scope", "Commit…"):
        window.pick(label)
    window.answer("The commit to review", "HEAD")
    for label in ("Depth", "fast", "Focus"):
        window.pick(label)
    window.answer("What you meant", "Mind the rounding")
    desk.model.script = Reviewer()
    window.pick("Start the review")

    commit = desk.repo.git("rev-parse", "HEAD")[:12]
    expect(window.status).to_contain_text(re.compile(f"no findings.*commit {commit}"))
    expect(window.rows).to_contain_text(["Looks correct", "fast depth", "Next runworking tree"])
    assert ["Mind the rounding" in request.prompt for request in desk.model.requests] == [True]


@pytest.mark.skipif(sys.platform != "linux", reason="gh takes a private CA from a variable only on Linux")
def test_a_pull_request_is_picked_browsed_opened_and_left(desk, window):
    need("gh")
    desk.repo.git("clone", "--quiet", ".", desk.folder / "author")
    author = Repo(desk.folder / "author", desk.repo.env)
    for number in range(1, 5):
        desk.forge.propose(author, {"refund.py": f"print(amount_{number})\n"}, number, title=f"Refunds, part {number}")
    desk.repo.git("remote", "add", "origin", f"{desk.forge.site()}.git")
    desk.review()

    window.command("Review Pull Request…")
    window.pick("from those that are open")
    window.pick("#3 Refunds, part 3")
    offer = window.toast("1 important in 1 file")
    expect(window.rows).to_contain_text([re.compile("Browsing.*#3"), "amount_3"])
    expect(window.row(IMPORTANT)).to_have_count(0)
    with desk.vscode.browser.expect_page() as opened:
        offer.get_by_role("button", name="Open in New Window").click()
    with opened.value as page:
        expect(Window(page).sidebar).to_contain_text("refund.py")
    window.go_to("amount_3")
    expect(window.squiggles("error")).to_have_count(1)

    window.press_on_row("Browsing", "Leave Pull Request")
    expect(window.row(IMPORTANT)).to_be_visible()
    expect(window.page.get_by_role("tab", name="refund.py")).to_have_count(0)


def test_a_models_text_loads_no_image_and_makes_no_link(desk, window):
    url = desk.model.url.replace("http:", "https:")
    hostile = f'![a]({url}/a.png) <img src="{url}/b.png"> [run](command:aiReview.clear) $(bug) List<String>'
    title = "[run](command:aiReview.clear) $(bug) <b>bold</b>"
    desk.repo.write({"page.py": "print(input())\n"})
    told = finding("page.py", 1, "print(input())", title, description=hostile)
    desk.model.script = Reviewer(told, validator=verdict(reasoning=hostile), question=verdict(reasoning=hostile))
    requested = []
    window.page.on("request", lambda request: requested.append(request.url))
    desk.review("1 important")

    expect(window.row(title)).to_be_visible()
    window.go_to(title)
    hover = window.hover()
    expect(hover).to_contain_text(hostile)
    expect(hover.locator(".markdown-hover").locator("img, a, b, .codicon-bug")).to_have_count(0)
    window.command("Ask About Finding…")
    expect(window.picker).to_contain_text("<b>bold</b>")
    expect(window.picker.locator(".quick-input-message a")).to_have_count(0)
    window.answer("Ask about", "Why?")
    expect(window.toast("List<String>").locator(".notification-list-item-message").locator("a, img")).to_have_count(0)
    assert [each for each in requested if each.startswith(url)] == []


def test_with_no_provider_it_advises_and_a_stored_key_reaches_the_model(desk, window):
    desk.repo.write({PRICES: desk.repo.read(PRICES) + f"# {uuid.uuid4()}\n"})  # so that no earlier work is reused
    desk.config.write_text("")
    window.command("Run AI review")
    expect(window.editor).to_contain_text("No Anthropic key")
    expect(window.status).to_contain_text("no model")

    window.toast("No model looked").get_by_role("button", name="Set API Key").click()
    window.pick("Anthropic")
    window.answer("secret storage", KEY)
    window.toast("key is saved").get_by_role("button", name="Run AI review").click()
    window.toast("1 important, 1 nit")
    assert {request.headers["x-api-key"] for request in desk.model.requests} == {KEY}

    with_key = desk.servers()
    window.command("Remove API Key…")
    window.pick("Anthropic")
    window.toast("key is removed")
    until(lambda: desk.servers() != with_key)
    window.command("Close All Editors", "View")
    window.command("Review Afresh")
    window.toast("No model looked")
    # The advice takes the focus as it opens, which would swallow the next command.
    expect(window.editor).to_contain_text("No Anthropic key")
    expect(window.status).to_contain_text("no model")


def test_findings_return_after_a_crash(desk, window):
    desk.review()
    (server,) = desk.servers()
    server.kill()

    until(lambda: desk.servers() not in ([], [server]))
    assert IMPORTANT in window.copied(lambda: window.command("Copy All Findings"))
    window.go_to(IMPORTANT)
    expect(window.squiggles("error")).to_have_count(1)
    assert NIT not in window.copied(lambda: window.quick_fix("Copy finding"))


def test_the_workspace_supplies_no_program_and_no_private_setting(desk, window):
    desk.review()
    assert desk.model.requests and not (desk.folder / "sprung").exists()

    try:
        desk.vscode.set_server_path(desk.repo.root / "tools/review-lsp")
        expect(window.status).to_contain_text("server stopped")
        desk.review("is inside the workspace")

        desk.on_path.unlink()
        desk.vscode.set_server_path("")
        expect(window.sidebar.get_by_role("button", name="Install Server")).to_be_visible()
        desk.review("Install it into the extension's own storage?")
    finally:
        desk.vscode.set_server_path("")
        desk.on_path.unlink(missing_ok=True)
        desk.on_path.symlink_to(COMMAND)
    assert not (desk.folder / "sprung").exists()


def test_an_untrusted_workspace_runs_nothing_and_then_serves_each_folder(desk):
    other = Repo(desk.folder / "other", desk.repo.env).change(BEFORE, AFTER)
    (desk.folder / "a-link-to-another-repository").symlink_to(other.root)
    workspace = desk.folder / "both.code-workspace"
    workspace.write_text(json.dumps({"folders": [{"path": "shop/shop"}, {"path": "a-link-to-another-repository"}]}))
    servers = until(desk.servers)
    window = desk.vscode.open(workspace)
    with window.page:
        window.command("Run AI review")
        window.toast("only in a workspace that you trust")
        assert (desk.servers(), desk.model.requests) == (servers, [])

        window.trust()
        window.show_findings()
        window.command("Run AI review")
        window.pick("a-link")
        expect(window.rows).to_contain_text(["a-link", "Needs fixing", IMPORTANT])
        window.go_to(IMPORTANT)
        expect(window.squiggles("error")).to_have_count(1)

        # One from the command line joins it.
        assert desk.repo.review("--fresh").titles == [IMPORTANT, NIT]
        expect(window.row(IMPORTANT)).to_have_count(2)
    until(lambda: desk.servers() == servers)
    assert not (desk.folder / "sprung").exists()
