"""A real Neovim with an 80 by 24 screen, driven by its keys."""

import contextlib
import shutil

import psutil
import pynvim

from tests.editors.terminal import PROJECT, wait_for
from tests.support.programs import need

PLUGIN = PROJECT / "editors" / "neovim"
LOAD = f"vim.opt.runtimepath:append([[{PLUGIN}]])"

# A clipboard that a test can read, and a picker that stays open as a picker plugin's does.
INIT = """
vim.o.swapfile = false
vim.g.loaded_python3_provider = 0
local function copy(lines) _G.clipboard = table.concat(lines, "\\n") end
local function paste() return {} end
vim.g.clipboard = { name = "test", copy = { ["+"] = copy, ["*"] = copy }, paste = { ["+"] = paste, ["*"] = paste } }
vim.ui.select = function(items, options, done)
  _G.menu = { labels = vim.tbl_map(options.format_item or tostring, items), items = items, done = done }
end
"""
_SCREEN = """
local rows = {}
for row = 1, vim.o.lines do
  rows[row] = vim.iter(vim.fn.range(1, vim.o.columns)):map(function(column)
    return vim.fn.screenstring(row, column)
  end):join("")
end
return table.concat(rows, "\\n")
"""


class Neovim:
    def __init__(self, env, cwd, init, *arguments):
        variables = [f"{name}={value}" for name, value in env.items()]
        shell = ["/bin/sh", "-c", 'cd "$0" && exec "$@"', str(cwd)]
        command = [shutil.which("env"), "-i", *variables, *shell, need("nvim"), "--embed", "-u", str(init), *arguments]
        self.nvim = pynvim.attach("child", argv=command)
        self.process = psutil.Process(self.nvim.funcs.getpid())
        self.nvim.ui_attach(80, 24, ext_linegrid=True)
        self.until(lambda: self.lua("return vim.v.vim_did_enter") == 1)

    def stop(self):
        for process in self.process.children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self.nvim.close()  # kills the editor

    def lua(self, code, *arguments):
        """Every look at the editor also checks that it is not at a hit-enter prompt."""
        assert self.nvim.api.get_mode()["mode"] not in ("r", "rm"), self._prompt()
        return self.nvim.exec_lua(code, *arguments)

    def _prompt(self):
        self.nvim.input("<Esc>")
        return f"Stopped at a prompt: {self.nvim.command_output('messages')}"

    def keys(self, keys):
        self.nvim.input(keys)

    def type(self, command):
        self.keys(f":{command.replace('<', '<lt>')}<CR>")

    def until(self, condition):
        return wait_for(condition, self.screen)

    def screen(self):
        return self.lua(_SCREEN)

    def floats(self):
        return self.lua("""
            return vim.iter(vim.api.nvim_list_wins()):filter(function(window)
              return vim.fn.win_gettype(window) == "popup"
            end):map(function(window)
              return table.concat(vim.api.nvim_buf_get_lines(vim.api.nvim_win_get_buf(window), 0, -1, false), "\\n")
            end):join("\\n")""")

    def sees(self, text):
        """On the screen, or wrapped in a floating window."""
        self.until(lambda: text in self.screen() or text in self.floats())

    def lines(self):
        return self.lua("return vim.api.nvim_buf_get_lines(0, 0, -1, false)")

    def diagnostics(self):
        """The current buffer's: the line, from 1, and the message."""
        return sorted((each["lnum"] + 1, each["message"]) for each in self.lua("return vim.diagnostic.get(0)"))

    def shows(self, *diagnostics):
        self.until(lambda: self.diagnostics() == list(diagnostics))

    def quickfix(self):
        return [(each["module"], each["lnum"], each["text"]) for each in self.lua("return vim.fn.getqflist()")]

    def status(self):
        return self.lua("return require('review-lsp').status()") or {}

    def reaches(self, state):
        self.until(lambda: self.status().get("state") == state)

    def statusline(self):
        return self.lua("return require('review-lsp').statusline()")

    def menu(self):
        return self.until(lambda: self.lua("return menu and menu.labels"))

    def pick(self, words):
        index = next(index for index, label in enumerate(self.menu(), 1) if words in label)
        self.lua("local open, index = menu, ...; menu = nil; open.done(open.items[index], index)", index)

    def answer(self, text):
        """At the built-in prompt for text."""
        self.until(lambda: self.nvim.api.get_mode()["mode"] == "c" and self.lua("return vim.fn.getcmdtype()") == "@")
        self.keys(text)
