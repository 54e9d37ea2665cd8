-- What the server sends: see docs/protocol.md.
local message = require("review-lsp.message")
local statuses = require("review-lsp.status")
local text = require("review-lsp.text")

local M = {}

local LEVELS = { vim.log.levels.ERROR, vim.log.levels.WARN }

local function shows_progress_elsewhere()
  return require("review-lsp.statusline").is_used or #vim.api.nvim_get_autocmds({ event = "LspProgress" }) > 0
end

function M.draw(status)
  require("review-lsp.quickfix").refresh()
  if not shows_progress_elsewhere() then
    message.progress(status and status.stage)
  end
  vim.api.nvim_exec_autocmds("User", { pattern = "AIReviewStatus", modeline = false })
  vim.cmd.redrawstatus({ bang = true })
end

--- Waits, in the request's coroutine, for the user's answer. A question must not catch keys meant for the buffer.
local function answer(ask)
  local request = coroutine.running()
  local function put()
    message.clear()
    -- CTRL-C at a built-in prompt is an error, and the server still needs its reply.
    local reply = vim.schedule_wrap(function(given)
      if coroutine.status(request) == "suspended" then
        coroutine.resume(request, given or vim.NIL)
      end
    end)
    if not pcall(ask, reply) then
      reply(nil)
    end
  end
  if vim.api.nvim_get_mode().mode:match("^[icRt]") then
    message.show("A question is waiting for you in Normal mode.")
    vim.api.nvim_create_autocmd("ModeChanged", { pattern = "*:n*", once = true, callback = vim.schedule_wrap(put) })
  else
    vim.schedule(put)
  end
  return coroutine.yield()
end

local function as_prompt(question)
  return text.line(question) .. (question:match("[.?:]$") and " " or ": ")
end

M.methods = {
  ["window/showMessage"] = function(_, params)
    message.show(params.message, LEVELS[params.type])
  end,

  ["window/showMessageRequest"] = function(_, params)
    return answer(function(reply)
      local function title(action)
        return text.line(action.title)
      end
      vim.ui.select(params.actions, { prompt = as_prompt(params.message), format_item = title }, reply)
    end)
  end,

  ["review-lsp/input"] = function(_, params)
    return answer(function(reply)
      -- A prompt that wraps leaves a hit-enter prompt behind.
      vim.ui.input({ prompt = as_prompt(text.fit(params.prompt, math.floor(vim.o.columns * 0.6))) }, reply)
    end)
  end,

  ["review-lsp/status"] = function(_, params)
    M.draw(statuses.set(params))
  end,

  ["review-lsp/closed"] = function(_, params)
    local root = statuses.root_of(params)
    statuses.forget(root)
    require("review-lsp.checkout").close(root) -- first, as Neovim cannot work in a deleted folder
    M.draw()
  end,

  ["review-lsp/log"] = function(_, params)
    require("review-lsp.log").add(params.line)
  end,

  ["review-lsp/clipboard"] = function(_, params)
    vim.fn.setreg('"', params.text)
    if vim.fn.has("clipboard") == 1 and pcall(vim.fn.setreg, "+", params.text) then
      message.show(params.message)
    else
      message.warn(params.message .. " Only to the unnamed register: see :help clipboard.")
    end
  end,
}

return M
