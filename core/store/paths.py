"""Where OpenCode and Foldline keep their files."""

import os
from functools import lru_cache
from pathlib import Path

# Building a path is slow, and the engine needs several at every step.
_path = lru_cache(Path)


def _xdg(variable: str, default: str, *below: str) -> Path:
    # OpenCode uses XDG paths on macOS and Windows too, so platformdirs' native answers would be wrong here.
    base = (os.environ[variable],) if os.environ.get(variable) else (os.path.expanduser("~"), default)  # noqa: PTH111
    return _path(*base, "opencode", *below)


def config_dir() -> Path:
    return _xdg("XDG_CONFIG_HOME", ".config")


def data_dir(*below: str) -> Path:
    return _xdg("XDG_DATA_HOME", ".local/share", *below)


def database() -> Path:
    return data_dir(os.environ.get("OPENCODE_DB") or "opencode.db")


def compress_dir(*below: str) -> Path:
    return data_dir("storage", "plugin", "compress", *below)


def state_dir(*below: str) -> Path:
    return compress_dir("foldline", *below)
