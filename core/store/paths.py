"""Where OpenCode and Foldline keep their files."""

import os
from pathlib import Path


def _xdg(variable: str, default: str) -> Path:
    # OpenCode uses XDG paths on macOS and Windows too, so platformdirs' native answers would be wrong here.
    return Path(os.environ.get(variable) or Path.home() / default) / "opencode"


def config_dir() -> Path:
    return _xdg("XDG_CONFIG_HOME", ".config")


def data_dir() -> Path:
    return _xdg("XDG_DATA_HOME", ".local/share")


def database() -> Path:
    return data_dir() / (os.environ.get("OPENCODE_DB") or "opencode.db")


def compress_dir() -> Path:
    return data_dir() / "storage" / "plugin" / "compress"


def state_dir() -> Path:
    return compress_dir() / "foldline"
