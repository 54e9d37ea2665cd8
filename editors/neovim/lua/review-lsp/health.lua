local M = {}

local DOCTOR_MS = 30000

local function check_options()
  local _, problem = require("review-lsp.config").read()
  if problem then
    vim.health.error(problem, "See :help review-lsp-options")
  else
    vim.health.ok("Options")
  end
  if vim.fn.has("clipboard") == 1 then
    vim.health.ok("Clipboard")
  else
    vim.health.warn("No clipboard: copies reach only the unnamed register.", "See :help clipboard")
  end
end

--- Asks the running server, so that the editor's settings count.
local function check_server(path)
  local server, diagnosis = require("review-lsp.server"), nil
  local why, installable = server.execute(path, "doctor", {}, function(result)
    diagnosis = result
  end)
  if why then
    return vim.health.error(why, installable and "Run :AIReview install" or nil)
  end
  local command = require("review-lsp.programs").server(path)
  vim.health.info("Server: " .. table.concat(command or { "running" }, " "))
  vim.wait(DOCTOR_MS, function()
    return diagnosis ~= nil or not server.is_running()
  end)
  if not diagnosis then
    vim.health.error("The server did not answer.", { "Read :AIReview log", "Run :AIReview install" })
  else
    local outcome = diagnosis.ok and "Ready to review" or "Not ready to review"
    vim.health[diagnosis.ok and "ok" or "error"](outcome .. "\n" .. vim.trim(diagnosis.text))
  end
end

function M.check()
  vim.health.start("review-lsp")
  check_options()
  local previous = vim.fn.bufnr("#")
  check_server(previous > 0 and require("review-lsp.place").name(previous) or vim.fn.getcwd())
end

return M
