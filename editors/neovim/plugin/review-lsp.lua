-- Runs at every start, so it requires nothing until it is needed.
if vim.g.loaded_review_lsp then
  return
end
vim.g.loaded_review_lsp = true

if vim.fn.has("nvim-0.11") == 0 then
  vim.notify("review-lsp needs Neovim 0.11 or later.", vim.log.levels.WARN)
  return
end

vim.api.nvim_create_user_command("AIReview", function(command)
  require("review-lsp.commands").dispatch(command.args)
end, {
  nargs = "*",
  desc = "Run an AI review, or act on its findings",
  complete = function(lead, line, position)
    return require("review-lsp.commands").complete(lead, line:sub(1, position))
  end,
})

local mapped = "run fresh scope worktree staged branch unpushed commit file pr cancel clear list status log prompts "
  .. "fix ask dismiss dismissed copy copy-all copy-prompt copy-all-prompt checkout leave"
for name in mapped:gmatch("%S+") do
  local command = "AIReview " .. name:gsub("%-prompt$", " prompt")
  vim.api.nvim_set_keymap("n", "<Plug>(ai-review-" .. name .. ")", "<Cmd>" .. command .. "<CR>", { desc = command })
end

local function consider(buffer)
  vim.schedule(function()
    require("review-lsp.server").consider(buffer)
  end)
end

-- The last three notice a repository's first review when it was run in a terminal.
vim.api.nvim_create_autocmd(
  { "BufReadPost", "BufWritePost", "BufFilePost", "BufEnter", "FocusGained", "ShellCmdPost" },
  {
    group = vim.api.nvim_create_augroup("review-lsp", {}),
    desc = "Show the stored findings of a reviewed repository",
    callback = function(event)
      if vim.api.nvim_buf_get_name(event.buf) ~= "" then
        consider(event.buf)
      end
    end,
  }
)

if vim.v.vim_did_enter == 1 then
  vim.tbl_map(consider, vim.api.nvim_list_bufs())
end
