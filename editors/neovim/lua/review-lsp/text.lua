local M = {}

--- One line with no control characters.
function M.line(text)
  return (text:gsub("%c", " "))
end

--- At most `width` screen cells.
function M.fit(text, width)
  if vim.api.nvim_strwidth(text) <= width then
    return text
  end
  text = vim.fn.strcharpart(text, 0, width)
  while text ~= "" and vim.api.nvim_strwidth(text) >= width do
    text = vim.fn.strcharpart(text, 0, vim.fn.strchars(text) - 1)
  end
  return text .. "…"
end

return M
