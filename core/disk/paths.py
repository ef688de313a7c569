"""Where OpenCode and Foldline keep their files."""

import hashlib
import os
from functools import lru_cache
from pathlib import Path

from foldline.core.errors import FoldlineError

_DEFAULT_STORE = "opencode.db"
# Building a path is slow, and the engine needs several at every step.
_path = lru_cache(Path)
_found: dict[Path, tuple[Path, int]] = {}  # data directory: the store and the version that this process works on
MAJOR_VARIABLE = "FOLDLINE_OPENCODE_MAJOR"
MAJORS = (2, 1)


def _xdg(variable: str, default: str, *below: str) -> Path:
    # OpenCode uses XDG paths on macOS and Windows too, so platformdirs' native answers would be wrong here.
    base = (os.environ[variable],) if os.environ.get(variable) else (os.path.expanduser("~"), default)  # noqa: PTH111
    return _path(*base, "opencode", *below)


def config_dir() -> Path:
    return _xdg("XDG_CONFIG_HOME", ".config")


def data_dir(*below: str) -> Path:
    return _xdg("XDG_DATA_HOME", ".local/share", *below)


def cache_dir(*below: str) -> Path:
    return _xdg("XDG_CACHE_HOME", ".cache", *below)


def default_database() -> Path:
    return data_dir(_DEFAULT_STORE)


def database() -> Path:
    """The store that this process works on. On OpenCode 2, an engine's bridge names it in `$OPENCODE_DB`."""
    if named := os.environ.get("OPENCODE_DB"):
        return data_dir(named)
    return found[0] if (found := _found.get(data_dir())) else default_database()


def major() -> int:
    """The version of OpenCode whose sessions this process works on. One store can hold those of both."""
    return named_major() or (found[1] if (found := _found.get(data_dir())) else MAJORS[0])


def named_major() -> int | None:
    """An engine's bridge always names it."""
    named = os.environ.get(MAJOR_VARIABLE, "").strip()
    if named and named not in map(str, MAJORS):
        raise FoldlineError(f"{MAJOR_VARIABLE} is {named[:20]!r}. Set it to 1 or 2, or unset it.")
    return int(named) if named else None


def use_database(store: Path, version: int = MAJORS[0]) -> None:
    _found[data_dir()] = store, version


def compress_dir(*below: str) -> Path:
    return data_dir("storage", "plugin", "compress", *below)


def state_dir(*below: str) -> Path:
    """What all stores share. The default store's own state is here too."""
    return compress_dir("foldline", *below)


def store_dir(*below: str, store: Path | None = None, version: int | None = None) -> Path:
    """The state of one version's sessions in one store: by default, of those that this process works on."""
    apart = ("opencode1",) if (version or major()) == 1 else ()  # an upgrade keeps ids, but not positions
    return state_dir(*_folder_of(store or database(), data_dir()), *apart, *below)


@lru_cache
def _folder_of(store: Path, data: Path) -> tuple[str, ...]:
    real = Path(os.path.realpath(store))  # one store has one state, however its path is spelt
    if real == Path(os.path.realpath(data / _DEFAULT_STORE)):
        return ()
    # A store in the data directory goes by its name alone, so that a home can move with its state.
    name = Path(real.name) if real.parent == Path(os.path.realpath(data)) else real
    readable = "".join(letter for letter in real.stem[:40] if letter.isalnum() or letter in "._-")
    return "stores", f"{readable}-{hashlib.sha256(bytes(name)).hexdigest()[:12]}"
