"""The result of one check."""

from dataclasses import dataclass
from typing import Literal

# A note is something that could not be checked, or needs no action yet. Foldline works despite a warning.
Level = Literal["ok", "note", "warn", "fail"]


@dataclass(frozen=True, slots=True)
class Finding:
    level: Level
    text: str
    fix: str = ""
