-- Installs the server that came with this plugin into a virtual environment of its own.
local log = require("review-lsp.log")
local message = require("review-lsp.message")
local programs = require("review-lsp.programs")

local M = {}

local PYTHONS = { "python3", "python", "python3.14", "python3.13", "python3.12", "python3.11", "py" }
local IS_NEW_ENOUGH = "import sys; sys.exit(sys.version_info < (3, 11))"

local running = false

--- The clone that holds editors/neovim.
local function source()
  local folder = require("review-lsp.repository").real(debug.getinfo(1, "S").source:sub(2))
  folder = folder:match("^(.*)/editors/neovim/lua/review%-lsp/install%.lua$")
  return folder and vim.uv.fs_stat(folder .. "/review_lsp") and folder
end

--- Waits in the installer's coroutine. Returns nil, or the last thing that a failed program said.
local function run(command, path)
  local installer, last = coroutine.running(), nil
  local function output(_, lines)
    for _, line in ipairs(lines) do
      if line:match("%S") then
        last = line
        log.add(line)
      end
    end
  end
  log.add("$ " .. table.concat(command, " "))
  local started, job = pcall(vim.fn.jobstart, command, {
    cwd = programs.folder(),
    env = programs.environment(path),
    stdin = "null",
    on_stdout = output,
    on_stderr = output,
    on_exit = function(_, code)
      assert(coroutine.resume(installer, code))
    end,
  })
  if not started or job <= 0 then
    return "Cannot run " .. command[1]
  end
  local code = coroutine.yield()
  return code ~= 0 and (last and vim.trim(last) or "Exit code " .. code) or nil
end

local function steps(from, path)
  local uv, python = programs.find("uv", path), programs.in_venv("python")
  if uv then
    return {
      { uv, "venv", "--no-project", "--allow-existing", "--python", ">=3.11", programs.venv() },
      { uv, "pip", "install", "--python", python, "--reinstall-package", "review-lsp", "--compile-bytecode", from },
    }
  end
  for _, name in ipairs(PYTHONS) do
    local found = programs.find(name, path)
    if found and not run({ found, "-I", "-c", IS_NEW_ENOUGH }, path) then
      return {
        { found, "-I", "-m", "venv", programs.venv() },
        { python, "-I", "-m", "pip", "install", "--disable-pip-version-check", from },
      }
    end
  end
end

--- Returns nil, or what went wrong.
local function install(path)
  local from = source()
  if not from then
    return "This copy of the plugin lacks the server's source. Install review-lsp on your PATH instead."
  end
  local commands = steps(from, path)
  if not commands then
    return "The server needs uv, or Python 3.11 or later, on PATH and outside this repository."
  end
  if vim.fn.executable(programs.in_venv("python")) == 0 then -- the Python that it was made from is gone
    vim.fn.delete(programs.venv(), "rf")
  end
  for _, command in ipairs(commands) do
    local failure = run(command, path)
    if failure then
      return ("The server could not be installed: %s (:AIReview log has the rest.)"):format(failure)
    end
  end
end

--- Calls back if it worked, with the old server stopped.
function M.start(path, callback)
  if running then
    return message.warn("The server is being installed already.")
  end
  running = true
  message.show("Installing the review-lsp server. :AIReview log shows how it goes.")
  coroutine.wrap(function()
    local failure = install(path)
    running = false
    if failure then
      return message.fail(failure)
    end
    local overridden = require("review-lsp.config").read().cmd and " Unset vim.g.review_lsp.cmd to use it." or ""
    message.show("The review-lsp server is installed." .. overridden)
    require("review-lsp.server").stop(callback)
  end)()
end

return M
