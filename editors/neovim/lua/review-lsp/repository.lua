-- What the file system says about repositories. Nothing here runs a program.
local M = {}

--- Without symlinks, also for a file that is not written yet.
function M.real(path)
  local found, parent = vim.uv.fs_realpath(path), vim.fs.dirname(path)
  if found or parent == path then
    return vim.fs.normalize(found or path, { expand_env = false })
  end
  return vim.fs.joinpath(M.real(parent), vim.fs.basename(path))
end

function M.contains(folder, path)
  return vim.startswith(path .. "/", folder:gsub("/$", "") .. "/")
end

--- The work trees around a real path, the innermost first.
function M.around(path)
  local found = {}
  for folder in vim.fs.parents(vim.fs.joinpath(path, "_")) do
    if vim.uv.fs_stat(folder .. "/.git") then
      found[#found + 1] = folder
    end
  end
  return found
end

local function git_directory(root)
  local dot_git = root .. "/.git"
  local stat = vim.uv.fs_stat(dot_git)
  local file = stat and stat.type == "file" and io.open(dot_git)
  if not file then
    return dot_git
  end
  local target = (file:read(4096) or ""):match("^gitdir: ([^\r\n]+)") or ".git"
  file:close()
  return vim.fn.isabsolutepath(target) == 1 and target or vim.fs.joinpath(root, target)
end

--- The work tree with stored findings that a real path belongs to. A submodule may belong to the one around it.
function M.reviewed(path)
  for _, root in ipairs(M.around(path)) do
    local directory = git_directory(root)
    for _, mark in ipairs({ "review-lsp/state.sqlite3", "review-lsp-request.json" }) do
      if vim.uv.fs_stat(vim.fs.joinpath(directory, mark)) then
        return root
      end
    end
    if not directory:find("/modules/", 1, true) then
      return nil
    end
  end
end

return M
