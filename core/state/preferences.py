"""What the pane remembers between runs. Losing it costs one key press, so no failure here is an error."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from foldline.core.disk import records


@dataclass(frozen=True, slots=True)
class Preferences:
    theme: str = ""


def _path() -> Path:
    return platformdirs.user_state_path("foldline") / "pane.json"


def load_preferences() -> Preferences:
    with suppress(records.Unreadable):
        return records.read(_path(), Preferences) or Preferences()
    return Preferences()


def save_preferences(preferences: Preferences) -> None:
    with suppress(OSError):
        records.write(_path(), preferences)
