"""Tells a summary that came as text from the model's answer to the user. Only a marker decides, never the wording."""

import re

OPENING, CLOSING = "<foldline-summary>", "</foldline-summary>"
REQUEST_TAG = "<foldline-request"
# It must open a line, bare or in Markdown's emphasis. An answer that merely mentions it is still an answer.
_MARKED = re.compile(rf"^[ \t*_#]*{OPENING}", re.MULTILINE)


def summary_in(text: str) -> str | None:
    """None for a reply with no marker. Words outside the marker are kept too, since the reply itself is not."""
    if is_echo(text) or not _MARKED.search(text):
        return None
    return text.replace(OPENING, "").replace(CLOSING, "").strip()


def is_echo(text: str) -> bool:
    """A small model may only repeat what it was asked."""
    return text.lstrip().startswith(REQUEST_TAG)


def is_answer(text: str) -> bool:
    return bool(text.strip()) and not is_echo(text) and summary_in(text) is None
