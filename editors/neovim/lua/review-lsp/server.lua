-- The one language client, which serves every repository, and the buffers attached to it.
local config = require("review-lsp.config")
local place = require("review-lsp.place")
local repository = require("review-lsp.repository")
local statuses = require("review-lsp.status")

local M = {}

local NAME = "review-lsp"
local PROTOCOL = 1

local client -- once it is initialized
local waiting -- callbacks, while it starts
local halted = false -- it ended or could not start, so only a command starts it again
local stopped -- what to do once it has ended
local sent_settings
local folders = {}

local function settings()
  local given = config.read().settings
  return next(given) and given or vim.empty_dict()
end

function M.send_settings()
  if client and not vim.deep_equal(settings(), sent_settings) then
    sent_settings = settings()
    client:notify("workspace/didChangeConfiguration", { settings = { [NAME] = sent_settings } })
  end
end

function M.is_running()
  return client ~= nil or waiting ~= nil
end

local function is_served(path)
  return statuses.own(path) ~= nil
    or vim.iter(pairs(folders)):any(function(folder)
      return repository.contains(folder, path)
    end)
end

local function detach(buffer)
  if client and client.attached_buffers[buffer] then
    vim.lsp.buf_detach_client(buffer, client.id)
  end
end

--- The server reviews attached buffers in place of their files, so an unmodified one must not be out of date.
local function sync_buffers()
  for _, buffer in ipairs(vim.api.nvim_list_bufs()) do
    local path = place.file(buffer)
    if path and is_served(path) then
      if vim.o.autoread and not vim.bo[buffer].modified then
        vim.cmd("silent! checktime " .. buffer)
      end
      vim.lsp.buf_attach_client(buffer, client.id)
    else
      detach(buffer)
    end
  end
end

local function add_folder(root)
  if root and not folders[root] and not is_served(root) then
    folders[root] = true
    local added = { { uri = vim.uri_from_fname(root), name = root } }
    client:notify("workspace/didChangeWorkspaceFolders", { event = { added = added, removed = {} } })
  end
end

local function on_init(started)
  client, halted, folders = started, false, {}
  sent_settings = started.config.init_options.settings
  M.send_settings()

  -- Neovim shows no diagnostic text by default. A user who has chosen a way to show it keeps that.
  local shown = vim.diagnostic.config()
  if config.read().inline and not (shown.virtual_text or shown.virtual_lines) then
    vim.diagnostic.config({ virtual_text = true }, vim.lsp.diagnostic.get_namespace(started.id))
  end

  -- Neovim does not tell a server that a buffer has a new name.
  vim.api.nvim_create_autocmd("BufFilePre", {
    group = vim.api.nvim_create_augroup("review-lsp.rename", {}),
    callback = function(event)
      detach(event.buf)
    end,
  })

  local callbacks = waiting or {}
  waiting = nil
  for _, callback in ipairs(callbacks) do
    callback()
  end
end

local function on_exit(code, signal)
  if client then -- Neovim clears only the buffers that are attached
    vim.diagnostic.reset(vim.lsp.diagnostic.get_namespace(client.id))
  end
  local crashed, callback = client == nil or code ~= 0 or signal ~= 0, stopped
  client, waiting, stopped, halted = nil, nil, nil, true
  statuses.reset()
  require("review-lsp.checkout").close_all()
  require("review-lsp.handlers").draw()
  if callback then
    callback()
  elseif crashed and vim.v.exiting == vim.NIL then
    local how = signal ~= 0 and "signal " .. signal or "exit code " .. code
    local remedy = ":AIReview starts it again, and :AIReview install replaces it. Its errors are in "
    require("review-lsp.message").fail(
      ("The server stopped (%s). "):format(how) .. remedy .. vim.lsp.log.get_filename()
    )
  end
end

local function start(command, path)
  local programs = require("review-lsp.programs")
  local options = { cwd = programs.folder(), env = programs.environment(path) }
  return vim.lsp.start({
    name = NAME,
    cmd = function(dispatchers)
      local function ended(code, signal)
        vim.schedule(function()
          on_exit(code, signal)
        end)
        dispatchers.on_exit(0, 0) -- Neovim's own report of a crash ends in a hit-enter prompt
      end
      return vim.lsp.rpc.start(command, vim.tbl_extend("force", dispatchers, { on_exit = ended }), options)
    end,
    init_options = { protocol = PROTOCOL, settings = settings() },
    capabilities = { general = { positionEncodings = { "utf-8" } } },
    handlers = require("review-lsp.handlers").methods,
    on_init = on_init,
  }, {
    attach = false,
    silent = true,
    reuse_client = function()
      return false
    end,
  })
end

--- Calls back once the server knows `root` and its buffers. Returns what `programs.server` says if it cannot start.
local function open(root, path, callback)
  local function ready()
    add_folder(root)
    M.send_settings()
    sync_buffers()
    callback()
  end
  if client then
    ready()
  elseif waiting then
    table.insert(waiting, ready)
  else
    halted = true
    local command, why, installable = require("review-lsp.programs").server(path)
    if not command then
      return why, installable
    elseif not start(command, path) then
      return ("Cannot start %s."):format(command[1]), not config.read().cmd
    end
    waiting = { ready }
  end
end

--- Runs one of the server's commands in the repository at `path`. Returns why not, and whether installing would help.
function M.execute(path, name, arguments, callback)
  local real = repository.real(path)
  return open(repository.reviewed(real) or repository.around(real)[1], path, function()
    local given = vim.tbl_extend("force", arguments or {}, { uri = vim.uri_from_fname(path) })
    local params = { command = NAME .. "." .. name, arguments = { given } }
    client:request("workspace/executeCommand", params, function(failure, result)
      if failure then
        require("review-lsp.message").fail(failure.message)
      elseif callback and result and result ~= vim.NIL then
        callback(result)
      end
    end)
  end)
end

--- Attaches a buffer if its repository is open or has been reviewed, starting the server if need be.
function M.consider(buffer)
  local path = place.file(buffer)
  if not path or client and client.attached_buffers[buffer] then
    return
  end
  if client and is_served(path) then
    vim.lsp.buf_attach_client(buffer, client.id)
    return
  end
  local autostart = config.read().autostart
  if autostart == "never" or halted and not waiting then
    return
  end
  local root = repository.reviewed(path) or autostart == "always" and repository.around(path)[1]
  local why = root and open(root, path, function() end)
  if why then
    require("review-lsp.log").add(why)
  end
end

--- Calls back once the server has ended.
function M.stop(callback)
  if waiting then
    table.insert(waiting, function()
      M.stop(callback)
    end)
  elseif client then
    stopped = callback
    client:stop()
  else
    callback()
  end
end

return M
