"""The one exception whose message is written for the user."""


class FoldlineError(Exception):
    """Names the cause and the way out, in one line."""
