local text = require("review-lsp.text")

local M = {}

local MOST_CELLS = 70
local ENDINGS = { partial = "incomplete", failed = "failed", cancelled = "cancelled" }

--- Whether the user's statusline shows the review.
M.is_used = false

local function parts_of(status)
  if status.state == "running" then
    return { status.stage }
  end
  local parts = { ENDINGS[status.state] }
  if status.counts ~= "" then
    parts[#parts + 1] = status.counts
  elseif status.state == "complete" then
    parts[1] = status.message:match("^[^.:]*") -- "No findings" and "Nothing changed" are not the same news
  end
  local cost = status.usage and status.usage.cost_usd or 0
  if cost > 0 then
    parts[#parts + 1] = cost < 0.01 and "<$0.01" or ("$%.2f"):format(cost)
  end
  if status.scope ~= "working tree" then
    parts[#parts + 1] = status.scope
  end
  return parts
end

function M.text()
  M.is_used = true
  local status = require("review-lsp.status").at(require("review-lsp.place").path())
  if not status or status.state == "idle" then
    return ""
  end
  local line = text.line("AI review: " .. table.concat(parts_of(status), " · "))
  -- A full-width sign is text both where a statusline expands the result and where it does not.
  return text.fit(line:gsub("%%", "％"), MOST_CELLS)
end

return M
