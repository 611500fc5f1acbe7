"""The errors that input can cause."""


class AnyviewError(Exception):
    """Base of every error that input can cause. The message is one line and names the cause."""
