"""AI code review as a language server and a command."""

__version__ = "0.1.0"
