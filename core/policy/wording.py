"""Figures and foreign text, as every interface shows them."""

import re

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")


def tokens(count: float) -> str:
    size = abs(count)
    if size >= 999_500:
        return f"{count / 1e6:.1f}M"
    if size >= 1_000:
        return f"{count / 1e3:.{1 if size < 9_950 else 0}f}k"
    return f"{count:.0f}"


def dollars(amount: float) -> str:
    size = abs(amount)
    digits = f"{size:,.{3 if 0.0005 <= size < 0.1 else 2}f}"
    return f"-${digits}" if amount <= -0.0005 else f"${digits}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """Text from a user, tool or model, with nothing left in it that a terminal would obey."""
    return _CONTROL.sub(lambda found: "␛" if found[0] == "\x1b" else "�", text.replace("\r\n", "\n"))


def one_line(text: str, width: int = 80) -> str:
    line = " ".join(text[: width * 4].split())
    return printable(line if len(line) <= width else line[: width - 1] + "…")
