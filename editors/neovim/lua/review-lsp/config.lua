-- The user's options, from `vim.g.review_lsp`. The server checks what is in `settings`.
local M = {}

local DEFAULTS = { autostart = "reviewed", inline = true, settings = {} }

local function is_command(value)
  return vim.islist(value)
    and #value > 0
    and vim.iter(value):all(function(word)
      return type(word) == "string"
    end)
end

local RULES = {
  cmd = { is_command, 'a list, such as { "/path/to/review-lsp", "serve" }' },
  autostart = {
    function(value)
      return vim.list_contains({ "reviewed", "always", "never" }, value)
    end,
    '"reviewed", "always" or "never"',
  },
  inline = {
    function(value)
      return type(value) == "boolean"
    end,
    "true or false",
  },
  settings = {
    function(value)
      return type(value) == "table" and not value[1] and pcall(vim.json.encode, value)
    end,
    'a table, such as { depth = "fast" }',
  },
}

--- Returns the options, with defaults in place of wrong ones, and what is wrong.
function M.read()
  local given, options, problem = vim.g.review_lsp or {}, vim.deepcopy(DEFAULTS), nil
  if type(given) ~= "table" then
    return options, "vim.g.review_lsp must be a table."
  end
  for name, value in pairs(given) do
    local rule = RULES[name]
    if not rule then
      problem = ("vim.g.review_lsp has no option `%s`. The options are autostart, cmd, inline and settings."):format(
        name
      )
    elseif not rule[1](value) then
      problem = ("vim.g.review_lsp.%s must be %s."):format(name, rule[2])
    else
      options[name] = value
    end
  end
  return options, problem
end

return M
