-- The live log: what agents do, what the installer prints, and every message in full.
local text = require("review-lsp.text")
local view = require("review-lsp.view")

local M = {}

local MOST_LINES = 5000
local HEIGHT = 12
local EMPTY = "Nothing has happened yet. :AIReview prompts shows the last review in full."

local lines = {}

function M.add(line)
  line = text.line(line)
  if line == lines[#lines] then -- a review's outcome is both logged and told
    return
  end
  lines[#lines + 1] = line
  local dropped = #lines > MOST_LINES and table.remove(lines, 1)
  local buffer = view.find("log")
  if not buffer then
    return
  end
  local following = vim.tbl_filter(function(window)
    return vim.api.nvim_win_get_cursor(window)[1] == vim.api.nvim_buf_line_count(buffer)
  end, vim.fn.win_findbuf(buffer))
  view.write(buffer, #lines == 1 and 0 or -1, -1, { line })
  if dropped then
    view.write(buffer, 0, 1, {})
  end
  for _, window in ipairs(following) do
    vim.api.nvim_win_set_cursor(window, { #lines, 0 })
  end
end

function M.open(path)
  view.open("log", #lines > 0 and lines or { EMPTY }, path, { height = HEIGHT })
  vim.cmd.normal({ "G", bang = true })
end

return M
