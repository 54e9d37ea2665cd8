-- :AIReview and its subcommands. Each gets the path that it was typed at, and the rest of the line.
local message = require("review-lsp.message")
local place = require("review-lsp.place")
local server = require("review-lsp.server")
local statuses = require("review-lsp.status")
local text = require("review-lsp.text")
local view = require("review-lsp.view")
local words = require("review-lsp.words")

local M = {}

local function execute(path, name, arguments, callback)
  local why, installable = server.execute(path, name, arguments, callback)
  if why and installable and #vim.api.nvim_list_uis() > 0 then
    vim.ui.select({ "Install it for Neovim", "Not now" }, { prompt = why .. " " }, function(_, index)
      if index == 1 then
        require("review-lsp.install").start(path, function()
          execute(path, name, arguments, callback)
        end)
      end
    end)
  elseif why then
    message.fail(why .. (installable and " Run :AIReview install." or ""))
  end
end

local function with_status(path, callback)
  execute(path, "status", {}, function(all)
    vim.tbl_map(statuses.set, all)
    local status = statuses.at(path)
    if status then
      callback(status)
    else
      message.fail("This is not a git repository. Open a file in one.")
    end
  end)
end

local function show_result(path, name, command, arguments)
  execute(path, command, arguments, function(result)
    view.open(name, vim.split(result.text, "\n", { trimempty = true }), path)
  end)
end

local function at_cursor(arguments)
  return vim.tbl_extend("force", place.finding(), arguments)
end

local SUBCOMMANDS = {}

-- What may follow a subcommand: any text, or one of some words. The others take nothing.
local TAKES =
  { run = true, ask = true, dismiss = true, copy = { "prompt" }, ["copy-all"] = { "prompt" }, doctor = { "test" } }

function SUBCOMMANDS.run(path, rest)
  local arguments, wrong = words.parse(rest)
  if not arguments then
    return message.fail((":AIReview does not know `%s`. See :help :AIReview."):format(wrong))
  end
  local was_running = server.is_running()
  execute(path, "run", arguments)
  if server.is_running() and not was_running then
    message.progress("Starting")
  end
end

function SUBCOMMANDS.scope(path)
  local function label(each)
    return each.label
  end
  local status = statuses.at(path)
  local prompt = status and text.line(("Review what? Now: %s. "):format(status.scope)) or "Review what? "
  vim.ui.select(words.SCOPES, { prompt = prompt, format_item = label }, function(chosen)
    if chosen then
      SUBCOMMANDS.run(path, chosen.word)
    end
  end)
end

function SUBCOMMANDS.cancel(path)
  if server.is_running() then
    execute(path, "cancel")
  else
    message.show("No review is running.")
  end
end

function SUBCOMMANDS.clear(path)
  execute(path, "clear")
end

function SUBCOMMANDS.leave(path)
  execute(path, "leave")
end

function SUBCOMMANDS.fix(path)
  execute(path, "fix", at_cursor({}))
end

function SUBCOMMANDS.ask(path, question)
  execute(path, "ask", at_cursor({ question = question }))
end

function SUBCOMMANDS.dismiss(path, reason)
  execute(path, "dismiss", at_cursor({ reason = reason }))
end

function SUBCOMMANDS.dismissed(path)
  local function label(each)
    return text.line(("%s (%s)%s"):format(each.title, each.file, each.reason ~= "" and ": " .. each.reason or ""))
  end
  with_status(path, function(status)
    if #status.dismissed == 0 then
      return message.show("Nothing is dismissed.")
    end
    vim.ui.select(status.dismissed, { prompt = "Bring back which finding? ", format_item = label }, function(chosen)
      if chosen then
        execute(path, "dismiss", { undo = true, id = chosen.id })
      end
    end)
  end)
end

function SUBCOMMANDS.copy(path, format)
  execute(path, "copy", at_cursor({ format = format }))
end

SUBCOMMANDS["copy-all"] = function(path, format)
  execute(path, "copy", { format = format })
end

function SUBCOMMANDS.list(path)
  with_status(path, function(status)
    if #status.findings + #status.files > 0 or status.stage then
      require("review-lsp.quickfix").open(status)
    else
      message.show(status.message)
    end
  end)
end

function SUBCOMMANDS.checkout(path)
  with_status(path, function(status)
    if not status.isCheckout then
      return message.fail("No pull request is open here. :AIReview pr reviews one.")
    end
    require("review-lsp.checkout").open(statuses.root_of(status))
    require("review-lsp.quickfix").open(status)
    if #status.findings > 0 then
      vim.cmd("silent cfirst")
    end
  end)
end

function SUBCOMMANDS.status(path)
  with_status(path, function(status)
    view.open("status", statuses.describe(status), path, { indent = statuses.LABEL_WIDTH })
  end)
end

function SUBCOMMANDS.log(path)
  require("review-lsp.log").open(path)
end

function SUBCOMMANDS.prompts(path)
  show_result(path, "prompts", "log")
end

function SUBCOMMANDS.doctor(path, test)
  show_result(path, "doctor", "doctor", { test = test ~= "" })
end

function SUBCOMMANDS.install(path)
  require("review-lsp.install").start(path, function()
    server.execute(path, "status")
  end)
end

function SUBCOMMANDS.restart(path)
  server.stop(function()
    execute(path, "status")
  end)
end

--- Any line that starts with no subcommand describes a review.
local function split(line)
  local name, rest = line:match("^%s*(%S*)%s*(.-)$")
  if SUBCOMMANDS[name] then
    return name, rest
  end
  return "run", line
end

function M.dispatch(line)
  message.clear()
  local name, rest = split(vim.trim(line))
  local takes = TAKES[name] or {}
  local _, problem = require("review-lsp.config").read()
  if problem and name ~= "cancel" then
    message.fail(problem)
  elseif rest ~= "" and takes ~= true and not vim.list_contains(takes, rest) then
    message.fail((":AIReview %s takes %s."):format(name, takes[1] and "only `" .. takes[1] .. "`" or "no argument"))
  else
    SUBCOMMANDS[name](place.path(), rest)
  end
end

function M.complete(lead, typed)
  local line = typed:match("AIR%a*%s+(.*)$") or ""
  local name, rest = split(line)
  local found
  if line == lead then
    found = vim.list_extend(vim.tbl_keys(SUBCOMMANDS), words.candidates(lead, line))
  elseif name == "run" then
    found = words.candidates(lead, rest)
  else
    found = rest == lead and type(TAKES[name]) == "table" and TAKES[name] or {}
  end
  found = vim.tbl_filter(function(word)
    return vim.startswith(word, lead)
  end, found)
  table.sort(found)
  return found
end

return M
