"""What OpenCode 2's own notes to the model mean."""

import re
from typing import Any

from foldline.core.host.passages import checksum
from foldline.core.host.rows import Purpose
from foldline.core.policy.transcript import PLAN_MODE

_PLAN_REMINDER = re.compile(r"<system-reminder>\nYou are (NO LONGER )?in Plan mode")
_INSTRUCTION_FILE = re.compile(r"(?:\A|\n\n)Instructions from: (.+)\n")


def purpose_of(kind: str, data: dict[str, Any]) -> Purpose:
    if kind != "synthetic":
        return {"skill": Purpose.INPUT, "system": Purpose.INSTRUCTIONS}.get(kind, Purpose.ASIDE)
    metadata = data.get("metadata", {})
    # The output of a command that the user ran does not wake the session. A background job's does.
    users_shell = metadata.get("source") == "shell" and "jobID" not in metadata
    if users_shell or is_plan_reminder(data["text"]):
        return Purpose.ASIDE
    if metadata.get("notice") == "restart":
        return Purpose.RESTART
    return Purpose.INPUT if data.get("description") else Purpose.UNLABELLED


def rules_in(text: str) -> tuple[tuple[str, int], ...]:
    """OpenCode gives these again after each checkpoint, since it cannot see those that the checkpoint holds."""
    if is_plan_reminder(text):
        return ((PLAN_MODE, checksum(text)),)
    if not _INSTRUCTION_FILE.match(text):
        return ()
    _, *pieces = _INSTRUCTION_FILE.split(text)
    return tuple(zip(pieces[::2], map(checksum, pieces[1::2]), strict=True))


def is_plan_reminder(text: str) -> bool:
    return _PLAN_REMINDER.match(text) is not None


def starts_plan_mode(text: str) -> bool:
    found = _PLAN_REMINDER.match(text)
    return found is not None and not found[1]
