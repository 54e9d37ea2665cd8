-- Where the user is: which repository a command means, and which finding.
local repository = require("review-lsp.repository")

local M = {}

--- The name of a buffer that holds a file or a folder.
function M.name(buffer)
  local name = vim.api.nvim_buf_get_name(buffer)
  return vim.bo[buffer].buftype == "" and name ~= "" and not name:match("^%a[%w+.-]+://") and name or nil
end

local function our_quickfix(what)
  if vim.bo.buftype == "quickfix" and vim.fn.win_gettype() == "quickfix" then
    local list = vim.fn.getqflist(vim.tbl_extend("force", { context = 0 }, what))
    return type(list.context) == "table" and list.context.review_lsp and list or nil
  end
end

--- A file or folder of the repository that is meant.
function M.path()
  local list = our_quickfix({})
  return list and list.context.review_lsp or vim.b.review_lsp_path or M.name(0) or vim.fn.getcwd()
end

--- The finding under the cursor, in a file or in the quickfix list, as a command's arguments.
function M.finding()
  local list = our_quickfix({ idx = vim.fn.line("."), items = 0 })
  local entry = list and list.items[1]
  return entry and entry.user_data and { id = entry.user_data.id } or { line = vim.fn.line(".") }
end

--- The real path of a buffer that the server should know.
function M.file(buffer)
  local name = vim.api.nvim_buf_is_loaded(buffer) and M.name(buffer)
  if not name or vim.bo[buffer].binary then
    return nil
  end
  local path, stat = repository.real(name), vim.uv.fs_stat(name)
  -- The buffer of a deleted file must not bring it back into the review.
  local is_file = stat and stat.type == "file" or not stat and vim.bo[buffer].modified
  return is_file and not path:find("/.git/", 1, true) and path or nil
end

return M
