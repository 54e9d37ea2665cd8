local M = {}

--- Optional. The same as setting `vim.g.review_lsp`, and a running server hears of it at once.
function M.setup(options)
  vim.g.review_lsp = options or vim.g.review_lsp
  require("review-lsp.server").send_settings()
end

--- A few words on the review of the current buffer's repository, or "" if it has none.
function M.statusline()
  return require("review-lsp.statusline").text()
end

--- The server's status object for the current buffer's repository, or nil.
function M.status()
  return vim.deepcopy(require("review-lsp.status").at(require("review-lsp.place").path()))
end

return M
