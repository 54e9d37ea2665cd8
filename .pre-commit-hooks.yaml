- id: review-lsp
  name: AI review
  description: Reviews the staged change. Findings block the commit only with a --fail-on of your own.
  entry: review-lsp review --staged --fail-on never
  language: python
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0
  pass_filenames: false
  # A commit that only deletes files names none to pre-commit.
  always_run: true
  # pre-commit hides the output of a hook that passes.
  verbose: true
