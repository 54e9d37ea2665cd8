-- The findings as a quickfix list, which follows the server's status from then on.
local statuses = require("review-lsp.status")
local text = require("review-lsp.text")

local M = {}

local TYPES = { important = "E", nit = "W", pre_existing = "I" }

local list -- { id, path, content }

local function entry_of(finding)
  local caveat = finding.stale and "stale" or finding.verification ~= "confirmed" and finding.verification
  local first = finding.range.start -- in UTF-8, like the list's columns
  return {
    bufnr = vim.uri_to_bufnr(finding.uri),
    module = text.line(finding.file), -- in place of the long path of a checkout or a read-only copy
    lnum = first.line + 1,
    col = first.character + 1,
    type = TYPES[finding.severity],
    text = text.line(
      (finding.severity == "pre_existing" and "Pre-existing: " or "")
        .. finding.title
        .. (caveat and " (" .. caveat .. ")" or "")
    ),
    user_data = { id = finding.id },
  }
end

local function content_of(status)
  if not status then
    return { title = "AI review", items = {} }
  end
  local items = vim.tbl_map(entry_of, status.findings)
  for _, file in ipairs(status.files) do
    items[#items + 1] = { text = text.line(("%s %s: %s"):format(file.status, file.path, file.reason)), valid = 0 }
  end
  return { title = text.line("AI review: " .. (status.stage and "running" or status.message)), items = items }
end

local function exists()
  return list and vim.fn.getqflist({ id = list.id }).id ~= 0
end

function M.refresh()
  if not exists() then
    return
  end
  local content = content_of(statuses.at(list.path))
  if not vim.deep_equal(content, list.content) then
    list.content = content
    local selected = math.min(vim.fn.getqflist({ id = list.id, idx = 0 }).idx, #content.items)
    vim.fn.setqflist(
      {},
      "u",
      vim.tbl_extend("force", content, { id = list.id, idx = selected > 0 and selected or nil })
    )
  end
end

function M.open(status)
  local path, content = vim.uri_to_fname(status.owner or status.root), content_of(status)
  local action = exists() and vim.fn.getqflist({ id = 0 }).id == list.id and "r" or " "
  vim.fn.setqflist({}, action, vim.tbl_extend("force", content, { context = { review_lsp = path } }))
  list = { id = vim.fn.getqflist({ id = 0 }).id, path = path, content = content }
  vim.cmd("botright copen " .. math.max(3, math.min(#content.items, 10)))
end

return M
