"""Errors that users see. The message is one line: the cause, then the remedy."""


class ReviewError(Exception):
    """The work could not be done. Exit status 3."""


class UsageError(ReviewError):
    """The request or the configuration is wrong. Exit status 2."""
