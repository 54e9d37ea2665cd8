-- Finding and starting programs without letting a repository supply them.
local repository = require("review-lsp.repository")

local M = {}

local WINDOWS = vim.fn.has("win32") == 1
local SEPARATOR = WINDOWS and ";" or ":"

--- The plugin's own folder, which is also where every program runs: Python imports from its working directory.
function M.folder()
  local folder = vim.fs.joinpath(vim.fn.stdpath("data"), "review-lsp")
  pcall(vim.fn.mkdir, folder, "p")
  return folder
end

--- The virtual environment that `:AIReview install` fills.
function M.venv()
  return vim.fs.joinpath(M.folder(), "server")
end

function M.in_venv(name)
  return vim.fs.joinpath(M.venv(), WINDOWS and "Scripts/" .. name .. ".exe" or "bin/" .. name)
end

local function is_trusted(path, reviewed)
  if vim.fn.isabsolutepath(path) == 0 then
    return false
  end
  local home = repository.real(vim.uv.os_homedir() or "/")
  for _, near in ipairs({ reviewed, vim.fn.getcwd() }) do
    for _, root in ipairs(repository.around(repository.real(near))) do
      local inside = repository.contains(root, repository.real(path))
        or repository.contains(root, vim.fs.normalize(path, { expand_env = false }))
      -- A home folder kept in git holds the user's own programs.
      if inside and not repository.contains(root, home) then
        return false
      end
    end
  end
  return true
end

local function trusted_entries(variable, reviewed)
  return vim.tbl_filter(function(entry)
    return is_trusted(entry, reviewed)
  end, vim.split(vim.env[variable] or "", SEPARATOR, { trimempty = true }))
end

--- The variables to lay over the editor's. `reviewed` is any path in the repository under review.
function M.environment(reviewed)
  return {
    PATH = table.concat(trusted_entries("PATH", reviewed), SEPARATOR),
    PYTHONPATH = table.concat(trusted_entries("PYTHONPATH", reviewed), SEPARATOR),
    VIRTUAL_ENV = "",
  }
end

function M.find(name, reviewed)
  for _, folder in ipairs(trusted_entries("PATH", reviewed)) do
    local found = vim.fn.exepath(vim.fs.joinpath(folder, name))
    if found ~= "" and is_trusted(found, reviewed) then
      return found
    end
  end
end

--- The command that starts the server. Otherwise nil and why, and whether installing would mend it.
function M.server(reviewed)
  local given = require("review-lsp.config").read().cmd
  if given then
    local name = vim.fs.normalize(given[1], { expand_env = false })
    local program = vim.fn.isabsolutepath(name) == 1 and vim.fn.exepath(name) or M.find(name, reviewed) or ""
    if program == "" then
      return nil, ("Cannot run %s. Give its full path in vim.g.review_lsp.cmd."):format(given[1]), false
    end
    return { program, unpack(given, 2) }
  end
  local installed = M.in_venv("review-lsp")
  local program = vim.fn.executable(installed) == 1 and installed or M.find("review-lsp", reviewed)
  if program then
    return { program, "serve" }
  end
  local why = vim.fn.executable("review-lsp") == 1 and "The review-lsp inside this repository is not trusted."
    or "The review-lsp server is not installed."
  return nil, why, true
end

return M
