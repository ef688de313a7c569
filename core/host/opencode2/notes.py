"""What OpenCode's own notes to the model mean."""

import re
import zlib

from foldline.core.host.opencode2.store import Row
from foldline.core.policy.transcript import PLAN_MODE

_PLAN_REMINDER = re.compile(r"<system-reminder>\nYou are (NO LONGER )?in Plan mode")
_INSTRUCTION_FILE = re.compile(r"(?:\A|\n\n)Instructions from: (.+)\n")


def digest(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


def rules_in(text: str) -> tuple[tuple[str, int], ...]:
    """OpenCode gives these again after each checkpoint, since it cannot see those that the checkpoint holds."""
    if _PLAN_REMINDER.match(text):
        return ((PLAN_MODE, digest(text)),)
    if not _INSTRUCTION_FILE.match(text):
        return ()
    _, *pieces = _INSTRUCTION_FILE.split(text)
    return tuple(zip(pieces[::2], map(digest, pieces[1::2]), strict=True))


def is_plan_reminder(text: str) -> bool:
    return _PLAN_REMINDER.match(text) is not None


def starts_plan_mode(text: str) -> bool:
    found = _PLAN_REMINDER.match(text)
    return found is not None and not found[1]


def is_users_shell(row: Row) -> bool:
    """The output of a command that the user ran. Unlike a background job's, it does not wake the session."""
    metadata = row.data.get("metadata", {})
    return metadata.get("source") == "shell" and "jobID" not in metadata
