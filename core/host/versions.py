"""Which releases of OpenCode Foldline works on."""

import re

# Earlier ones end the turn on an empty response, and an overflow is survived by swapping it for one.
OLDEST_OPENCODE = "1.18.21"
NAMES = {1: "OpenCode 1.x", 2: "OpenCode 2"}


def _numbers(version: str) -> tuple[int, ...] | None:
    """None for a build that is not a release: those are `local`, or `0.0.0-` and a channel."""
    found = re.match(r"(?!0\.0\.0)(\d+)\.(\d+)\.(\d+)", version)
    return tuple(map(int, found.groups())) if found else None


def major_of(version: str) -> int | None:
    return min(max(numbers[0], 1), 2) if (numbers := _numbers(version)) else None


def too_old(version: str) -> str | None:
    """What to tell the user of a release that cannot run the bridge."""
    if (numbers := _numbers(version)) and numbers < (_numbers(OLDEST_OPENCODE) or ()):
        return f"OpenCode {version} is too old for Foldline, which needs {OLDEST_OPENCODE} or later."
    return None
