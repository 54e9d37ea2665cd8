-- Read-only windows of plain text.
local M = {}

local WINDOW_OPTIONS =
  { wrap = true, linebreak = true, breakindent = true, number = false, relativenumber = false, spell = false }

local named = {}

function M.write(buffer, first, last, lines)
  vim.bo[buffer].modifiable = true
  vim.api.nvim_buf_set_lines(buffer, first, last, false, lines)
  vim.bo[buffer].modifiable = false
end

--- The buffer of that name, if it is still there.
function M.find(name)
  return named[name] and vim.api.nvim_buf_is_loaded(named[name]) and named[name] or nil
end

local function create(name)
  if named[name] and vim.api.nvim_buf_is_valid(named[name]) then -- unloaded by :bdelete
    vim.api.nvim_buf_delete(named[name], { force = true })
  end
  local buffer = vim.api.nvim_create_buf(false, true)
  named[name] = buffer
  vim.api.nvim_buf_set_name(buffer, "ai-review://" .. name)
  vim.bo[buffer].undolevels = -1
  vim.keymap.set("n", "q", "<C-W>q", { buffer = buffer, nowait = true, desc = "Close the window" })
  vim.bo[buffer].filetype = "aireview"
  return buffer
end

--- Shows the lines in a split at the bottom, and goes there. Commands typed in it mean the repository at `path`.
--- `layout` may give a `height`, and an `indent` for wrapped lines.
function M.open(name, lines, path, layout)
  layout = layout or {}
  local buffer = M.find(name) or create(name)
  vim.b[buffer].review_lsp_path = path
  M.write(buffer, 0, -1, lines)
  if vim.fn.win_gotoid(vim.fn.bufwinid(buffer)) == 0 then
    vim.cmd.sbuffer({ tostring(buffer), mods = { split = "botright" } })
    for option, value in pairs(WINDOW_OPTIONS) do
      vim.wo[0][0][option] = value
    end
    vim.wo[0][0].breakindentopt = "shift:" .. (layout.indent or 2)
  end
  local needed = layout.height or vim.api.nvim_win_text_height(0, { end_row = math.min(#lines, vim.o.lines) - 1 }).all
  vim.api.nvim_win_set_height(0, math.min(needed, math.floor(vim.o.lines / 2)))
  vim.fn.winrestview({ lnum = 1, topline = 1 })
end

return M
