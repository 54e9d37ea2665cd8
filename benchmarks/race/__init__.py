"""Replays recorded reviews against review-lsp and Reviewate. It measures a pipeline's shape, not a model's skill.

The pull requests in traces.json are from AACR-Bench (alibaba/aacr-bench, Apache-2.0). The records of their reviews
are model-labelled, and were made without sight of AACR-Bench's labels.
"""
