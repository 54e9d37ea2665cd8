"""Measures review-lsp's judgement with a real model: on AACR-Bench's pull requests, and on bug fixes and their reverts.

AACR-Bench is alibaba/aacr-bench (Apache-2.0). Its labels are read from a clone, and are not part of this project.
"""
