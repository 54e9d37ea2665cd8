-- A pull request's temporary checkout, in a tab page of its own.
local repository = require("review-lsp.repository")

local M = {}

local tabs = {} -- by the checkout's real path: { page, came_from }

function M.open(root)
  local tab = tabs[root]
  if tab and vim.api.nvim_tabpage_is_valid(tab.page) then
    vim.api.nvim_set_current_tabpage(tab.page)
    return
  end
  local came_from = vim.fn.getcwd()
  vim.cmd.tabnew()
  vim.bo.bufhidden = "wipe"
  vim.cmd.tcd(vim.fn.fnameescape(root))
  tabs[root] = { page = vim.api.nvim_get_current_tabpage(), came_from = came_from }
end

--- Its files are gone, or about to go. A buffer with unsaved changes is the user's, and stays.
function M.close(root)
  local tab = tabs[root]
  tabs[root] = nil
  if tab and vim.api.nvim_tabpage_is_valid(tab.page) then
    local closed = pcall(vim.cmd.tabclose, vim.api.nvim_tabpage_get_number(tab.page))
    if not closed then
      vim.api.nvim_win_call(vim.api.nvim_tabpage_get_win(tab.page), function()
        vim.cmd.tcd(vim.fn.fnameescape(tab.came_from))
      end)
    end
  end
  for _, buffer in ipairs(vim.api.nvim_list_bufs()) do
    local name = vim.api.nvim_buf_is_valid(buffer) and require("review-lsp.place").name(buffer)
    if name and repository.contains(root, repository.real(name)) and not vim.bo[buffer].modified then
      pcall(vim.api.nvim_buf_delete, buffer, {})
    end
  end
end

function M.close_all()
  vim.tbl_map(M.close, vim.tbl_keys(tabs))
end

return M
