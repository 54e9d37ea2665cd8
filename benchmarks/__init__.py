"""Measures of review-lsp: `race` for speed and cost, `quality` for judgement."""
