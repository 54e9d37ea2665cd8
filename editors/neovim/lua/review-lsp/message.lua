-- Messages that never stop the user at a hit-enter prompt.
local log = require("review-lsp.log")
local text = require("review-lsp.text")

local M = {}

local TITLE = "AI review"
local LEVELS = vim.log.levels
local HIGHLIGHTS = { [LEVELS.ERROR] = "ErrorMsg", [LEVELS.WARN] = "WarningMsg" }
local BORDERS = { [LEVELS.ERROR] = "DiagnosticError", [LEVELS.WARN] = "DiagnosticWarn" }
local POPUP_WIDTH = 72
local READING_MS_PER_BYTE = 50
local MOST_READING_MS = 8000

local popup, shows_progress

local function command_line_is_free()
  return vim.o.cmdheight > 0 and vim.api.nvim_get_mode().mode == "n"
end

local function echo(line, highlight, history)
  vim.cmd.redraw() -- or a second message would scroll the first
  vim.api.nvim_echo({ { line, highlight } }, history, {})
end

local function close_popup()
  if popup then
    pcall(vim.api.nvim_win_close, popup, true)
  end
  popup = nil
end

--- It stays for the time that it takes to read, and then until the cursor moves.
local function open_popup(line, level)
  local buffer = vim.api.nvim_create_buf(false, true)
  vim.bo[buffer].bufhidden = "wipe"
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, { line })
  local window = vim.api.nvim_open_win(buffer, false, {
    relative = "editor",
    anchor = "SE",
    row = vim.o.lines - vim.o.cmdheight - 1,
    col = vim.o.columns,
    width = math.max(1, math.min(POPUP_WIDTH, vim.o.columns - 2, math.max(vim.api.nvim_strwidth(line), #TITLE + 2))),
    height = 1,
    style = "minimal",
    border = "rounded",
    title = " " .. TITLE .. " ",
    focusable = false,
    noautocmd = true,
    zindex = 40, -- under a hover
  })
  popup = window
  local border = BORDERS[level] or "DiagnosticInfo"
  vim.wo[window].winhighlight = ("NormalFloat:Normal,FloatBorder:%s,FloatTitle:%s"):format(border, border)
  vim.wo[window].wrap, vim.wo[window].linebreak = true, true
  vim.api.nvim_win_set_height(window, vim.api.nvim_win_text_height(window, {}).all)
  vim.defer_fn(function()
    vim.api.nvim_create_autocmd({ "CursorMoved", "CursorMovedI", "InsertEnter", "CmdlineEnter" }, {
      once = true,
      callback = function()
        if popup == window then
          close_popup()
        end
      end,
    })
  end, math.min(#line * READING_MS_PER_BYTE, MOST_READING_MS))
end

local function has_notification_plugin()
  local source = debug.getinfo(vim.notify, "S").source
  return not (source:match("vim[/\\]_editor") or source:match("vim[/\\]_core[/\\]editor"))
end

--- Takes away the popup and the progress, which the user's next command makes old.
function M.clear()
  close_popup()
  if shows_progress and command_line_is_free() then
    echo("", nil, false)
  end
  shows_progress = false
end

function M.show(message, level)
  local line = text.line(message)
  log.add(line)
  M.clear()
  if has_notification_plugin() then
    vim.notify(line, level or LEVELS.INFO, { title = TITLE })
  elseif #vim.api.nvim_list_uis() == 0 or command_line_is_free() and vim.api.nvim_strwidth(line) < vim.v.echospace then
    echo(line, HIGHLIGHTS[level], true)
  else
    open_popup(line:gsub("^" .. TITLE .. ": ", ""), level)
  end
end

function M.warn(message)
  M.show(message, LEVELS.WARN)
end

function M.fail(message)
  M.show(message, LEVELS.ERROR)
end

--- What is going on, on the command line. Nil when it has ended.
function M.progress(stage)
  if (stage or shows_progress) and command_line_is_free() and #vim.api.nvim_list_uis() > 0 then
    echo(stage and text.fit(text.line(TITLE .. ": " .. stage), vim.v.echospace - 1) or "", nil, false)
    shows_progress = stage ~= nil
  end
end

return M
