"""The formats that programs read, one to a file."""

from review_lsp.report.data.github import render_github
from review_lsp.report.data.json import render_json, usage_data
from review_lsp.report.data.sarif import render_sarif

__all__ = ["render_github", "render_json", "render_sarif", "usage_data"]
