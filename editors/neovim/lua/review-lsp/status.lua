-- The last status that the server sent for each repository.
local repository = require("review-lsp.repository")

local M = { LABEL_WIDTH = 10 }

local by_root = {} -- by the root's real path
local by_file = {} -- the root of each file that has a finding, as read-only copies lie outside it
local real_paths = {} -- the statusline asks at every redraw

local function real(path)
  real_paths[path] = real_paths[path] or repository.real(path)
  return real_paths[path]
end

function M.root_of(status)
  return real(vim.uri_to_fname(status.root))
end

local function without_nulls(value)
  if type(value) == "table" then
    return vim.tbl_map(without_nulls, value)
  end
  if value ~= vim.NIL then
    return value
  end
end

--- Returns the status as it is kept.
function M.set(status)
  status = without_nulls(status)
  local root = M.root_of(status)
  by_root[root] = status
  for _, finding in ipairs(status.findings) do
    by_file[real(vim.uri_to_fname(finding.uri))] = root
  end
  return status
end

function M.forget(root)
  by_root[root] = nil
end

function M.reset()
  by_root, by_file, real_paths = {}, {}, {}
end

--- The status of the innermost repository that holds the path.
function M.own(path)
  if not next(by_root) then
    return nil
  end
  path = real(path)
  local innermost = by_file[path] or ""
  for root in pairs(by_root) do
    if #root > #innermost and repository.contains(root, path) then
      innermost = root
    end
  end
  return by_root[innermost]
end

--- The same, or that of the request which the user is browsing in its place.
function M.at(path)
  local own = M.own(path)
  for _, status in pairs(own and own.hidden and by_root or {}) do
    if status.owner == own.root then
      return status
    end
  end
  return own
end

--- The status in full, as lines.
function M.describe(status)
  local lines = {}
  local function add(label, value)
    if value and value ~= "" then
      lines[#lines + 1] = require("review-lsp.text").line(label .. (" "):rep(M.LABEL_WIDTH - #label) .. value)
    end
  end
  add("Running", status.stage)
  add("Outcome", status.message)
  add("Changes", status.changes)
  add("Verdict", status.usage and status.verdict.correctness .. ": " .. status.verdict.explanation)
  add("Last run", status.details)
  add("Scope", status.scope)
  for _, note in ipairs(status.notes) do
    add("Note", note)
  end
  for _, file in ipairs(status.files) do
    add(file.status:gsub("^%l", string.upper), file.path .. ": " .. file.reason)
  end
  return lines
end

return M
