-- The words after :AIReview that say what to review, and how.
local M = {}

--- `ref` is the server's argument that a bare word after the scope fills.
M.SCOPES = {
  { word = "worktree", label = "Working tree" },
  { word = "staged", label = "Staged changes" },
  { word = "branch", label = "Branch, from its merge base", scope = "base", ref = "base" },
  { word = "unpushed", label = "Unpushed commits" },
  { word = "commit", label = "Last commit", ref = "commit" },
  { word = "file", label = "Current file" },
  { word = "pr", label = "Pull or merge request", ref = "pr" },
}

local FLAGS = { fresh = "fresh", ["no-local"] = "noLocal" }
local CHOICES = {
  depth = { "fast", "standard", "deep" },
  provider = { "claude", "codex", "api", "checks" },
  model = {},
  path = {},
  focus = {},
}

--- The arguments of `review-lsp.run`, or nil and the word that makes no sense.
function M.parse(line)
  local arguments, ref = {}, nil
  local before, focus = (" " .. line):match("^(.-)%sfocus=(.*)$")
  arguments.focus = focus
  for word in (before or line):gsub("\\ ", "\1"):gmatch("%S+") do
    word = word:gsub("\1", " ")
    local key, value = word:match("^(%l+)=(.+)$")
    local named = vim.iter(M.SCOPES):find(function(each)
      return each.word == word
    end)
    if key == "path" then
      arguments.paths = vim.list_extend(arguments.paths or {}, { vim.fn.fnamemodify(value, ":p") })
    elseif CHOICES[key] then
      arguments[key] = value
    elseif FLAGS[word] then
      arguments[FLAGS[word]] = true
    elseif named and not arguments.scope then
      arguments.scope, ref = named.scope or word, named.ref
    elseif ref and not key then
      arguments[ref], ref = ref == "pr" and word:gsub("^[#!]", "") or word, nil
    else
      return nil, word
    end
  end
  return arguments
end

--- Everything that could stand where `lead` is being typed.
function M.candidates(lead, line)
  local key, value = lead:match("^(%l+)=(.*)$")
  if CHOICES[key] then
    return vim.tbl_map(function(choice)
      return key .. "=" .. choice:gsub(" ", "\\ ")
    end, key == "path" and vim.fn.getcompletion(value, "file") or CHOICES[key])
  end
  local given = M.parse(line:sub(1, #line - #lead))
  if not given or given.focus then
    return {}
  end
  local found = { "fresh", given.scope == "pr" and "no-local" or nil }
  for name in pairs(CHOICES) do
    found[#found + 1] = name .. "="
  end
  for _, each in ipairs(given.scope and {} or M.SCOPES) do
    found[#found + 1] = each.word
  end
  return found
end

return M
