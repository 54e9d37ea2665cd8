"""The packaged extension in a real VS Code (code-server), used through Chromium as a person would use it."""

import contextlib
import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

from playwright.sync_api import TimeoutError as BrowserTimeoutError
from playwright.sync_api import expect, sync_playwright

from tests.support.programs import need

EXTENSION = Path(__file__).parents[2] / "editors" / "vscode"
PATIENCE_SECONDS = 45
_QUIET = {
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.reduceMotion": "on",
    "workbench.tips.enabled": False,
    "chat.disableAIFeatures": True,
    "editor.minimap.enabled": False,
    "extensions.ignoreRecommendations": True,
    "files.autoSave": "off",
    # VS Code's own extensions must not go online either.
    "telemetry.telemetryLevel": "off",
    "json.schemaDownload.enable": False,
    "npm.fetchOnlinePackageInfo": False,
    "remote.autoForwardPorts": False,
    "workbench.editor.useModal": "off",
    "git.openRepositoryInParentFolders": "never",
    "security.workspace.trust.startupPrompt": "never",
}

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


def package(folder):
    """In the developer's own environment, which knows how to reach the package registries."""
    vsix = folder / "review-lsp.vsix"
    done = subprocess.run([need("npm"), "run", "package", "--", vsix], cwd=EXTENSION, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return vsix


class CodeServer:
    def __init__(self, folder, env, vsix):
        self._folder, self._program = folder, Path(need("code-server"))
        self._env = env | {
            "PATH": f"{self._program.parent}{os.pathsep}{env['PATH']}",  # for the Node.js that came with it
            "EXTENSIONS_GALLERY": "{}",  # never look for extensions online
            "VSCODE_CLI": "1",  # keep this environment, instead of a login shell's
        }
        self._command = [self._program, "--user-data-dir", folder / "data", "--extensions-dir", folder / "extensions"]
        self._stack = contextlib.ExitStack()
        (folder / "data/User").mkdir(parents=True)
        (folder / "data/User/settings.json").write_text(json.dumps(_QUIET))
        (folder / "data/Machine").mkdir()
        self.set_server_path("")
        subprocess.run([*self._command, "--install-extension", vsix], env=self._env, check=True, capture_output=True)

    def set_server_path(self, path):
        """To VS Code this is a remote machine, which has its own settings for paths."""
        (self._folder / "data/Machine/settings.json").write_text(json.dumps({"aiReview.serverPath": str(path)}))

    def __enter__(self):
        with self._stack as stack:
            log = self._folder / "code-server.log"
            options = ["--auth", "none", "--bind-addr", "127.0.0.1:0", "--disable-telemetry", "--disable-update-check"]
            process = subprocess.Popen(
                [*self._command, *options, "--disable-proxy"],
                env=self._env,
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=stack.enter_context(log.open("w")),
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
            stack.callback(process.wait)
            stack.callback(os.killpg, process.pid, signal.SIGKILL)
            self.pid = process.pid
            browser = stack.enter_context(sync_playwright()).chromium.launch(
                executable_path=need("chromium"), args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
            )
            stack.callback(browser.close)
            self.browser = browser.new_context(
                viewport={"width": 1200, "height": 760}, permissions=["clipboard-read", "clipboard-write"]
            )
            self.browser.set_default_timeout(PATIENCE_SECONDS * 1000)
            self._url = until(lambda: re.search(r"listening on (http://\S+)", log.read_text()))[1]
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def open(self, path):
        window = Window(self.browser.new_page())

        def shows_its_folders():
            # In a browser, VS Code now and then opens a workspace file with none.
            window.page.goto(f"{self._url}?{'workspace' if path.is_file() else 'folder'}={path}")
            expect(window.status).to_be_visible()
            with contextlib.suppress(BrowserTimeoutError):
                window.sidebar.locator(".explorer-item").first.wait_for(timeout=3000)
                return True
            return False

        until(shows_its_folders)
        return window


def until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.05)
    return result


class Window:
    def __init__(self, page):
        self.page = page
        self.is_configured = False
        self.status = page.locator('[id="review-lsp.review-lsp.status"]')
        self.sidebar = page.locator(".part.sidebar")
        self.rows = self.sidebar.locator(".customview-tree .monaco-list-row")
        self.editor = page.locator(".editor-group-container.active .editor-instance")
        self.picker = page.locator(".quick-input-widget")
        self.toasts = page.locator(".notification-toast")

    def command(self, title, category="AI Review"):
        title = f"{category}: {title}" if category else title
        entry = self.picker.locator(".label-name").get_by_text(title, exact=True).first

        def is_picked():
            # VS Code drops a key now and then while it is busy, lists only the commands that apply as it opens, and
            # closes the list when an editor takes the focus.
            with contextlib.suppress(BrowserTimeoutError):
                self.page.keyboard.press("F1")
                self.picker.locator(".quick-input-box input").fill(f">{title}", timeout=2000)
                entry.click(timeout=3000, no_wait_after=True)
                return True
            self.page.keyboard.press("Escape")
            return False

        until(is_picked)

    def pick(self, label):
        self.picker.locator(".monaco-list-row", has_text=label).first.click()

    def answer(self, prompt, text):
        expect(self.picker.locator(".quick-input-message")).to_contain_text(prompt)
        self.picker.locator(".quick-input-box input").fill(text)
        self.page.keyboard.press("Enter")

    def toast(self, text):
        found = self.toasts.filter(has_text=text)
        expect(found).to_be_visible()
        return found

    def clear_toasts(self):
        self.command("Clear All Notifications", "Notifications")
        expect(self.toasts).to_have_count(0)

    def trust(self):
        self.command("Manage Workspace Trust", "Workspaces")
        self.page.locator(".workspace-trust-editor").get_by_role("button", name="Trust", exact=False).first.click()
        expect(self.page.locator('[id="status.workspaceTrust"]')).to_be_hidden()
        self.command("Close All Editors", "View")

    def configure(self, **settings):
        """Replaces the user's settings. Names are the extension's, without their prefix."""
        self.command("Open User Settings (JSON)", "Preferences")
        tab = self.page.locator(".tab.active", has_text="settings.json")
        expect(self.editor.locator(".monaco-editor.focused")).to_contain_text("workbench.startupEditor")
        text = json.dumps(_QUIET | {f"aiReview.{name}": value for name, value in settings.items()})
        self.page.evaluate("text => navigator.clipboard.writeText(text)", text)
        self.page.keyboard.press("Control+A")
        self.page.keyboard.press("Control+V")
        expect(tab).to_contain_class("dirty")
        self.page.keyboard.press("Control+S")
        expect(tab).not_to_contain_class("dirty")
        self.command("Close Editor", "View")
        self.is_configured = bool(settings)

    def show_findings(self):
        self.command("Focus on Findings View")

    def row(self, text):
        return self.rows.filter(has_text=text)

    def press_on_row(self, text, button):
        self.row(text).hover()
        self.row(text).get_by_role("button", name=button).click()

    def choose_on_row(self, text, label):
        self.row(text).click(button="right", position={"x": 80, "y": 10})
        # The menu ignores clicks for a moment after it opens.
        self.page.get_by_role("menuitem", name=label).hover()
        self.page.keyboard.press("Enter")

    def go_to(self, title):
        self.row(title).dblclick(position={"x": 80, "y": 10})
        expect(self.editor.locator(".monaco-editor.focused")).to_be_visible()

    def squiggles(self, level):
        return self.editor.locator(f".squiggly-{level}")

    def hover(self):
        """At the cursor."""
        self.command("Show or Focus Hover", None)
        return self.editor.locator(".monaco-hover:not(.hidden)").first

    def quick_fix(self, label):
        self.page.keyboard.press("Control+.")
        box = self.page.locator(".action-widget .monaco-list-row", has_text=label).first.bounding_box()
        # The menu ignores clicks until the mouse has moved.
        self.page.mouse.move(box["x"] + 40, box["y"] + 10, steps=3)
        self.page.mouse.click(box["x"] + 40, box["y"] + 10)

    def copied(self, action):
        """What the action puts on the clipboard."""
        self.page.evaluate("navigator.clipboard.writeText('')")
        action()
        return until(lambda: self.page.evaluate("navigator.clipboard.readText()"))
