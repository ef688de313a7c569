"""The settings in force for a directory: compress.jsonc in each layer, or its last good copy."""

import hashlib
import json
import os
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from foldline import __version__
from foldline.core.disk import paths
from foldline.core.disk.files import write_atomically
from foldline.core.disk.jsonc import BrokenFile
from foldline.core.policy.settings import LocalModels, Settings

_FORMAT = 1
_NAMES = ("compress.json", "compress.jsonc")


@dataclass(frozen=True, slots=True)
class Loaded:
    settings: Settings
    problems: tuple[str, ...]


@dataclass(frozen=True, slots=True, eq=False)
class _Layer:
    """One file as it was last validated. `digest` names its bytes and the Foldline that read them."""

    values: dict[str, Any]
    problems: list[str]
    digest: str = ""
    checked_at: float = 0  # later than that of the copy before it, even if the clock has gone back


_seen: dict[Path, tuple[bytes | str, _Layer]] = {}


def load_settings(directory: Path, project: bool = True) -> Loaded:
    """Cheap enough to call before every request: while no file changes, it returns the same object."""
    return _merge(tuple(layer for path in settings_files(directory, project) if (layer := _layer(path))))


def settings_files(directory: Path, project: bool = True) -> list[Path]:
    """The files that count if they exist, the weakest first. `project`: the project's own is among them."""
    own = paths.config_dir(), os.environ.get("OPENCODE_CONFIG_DIR")
    if not project:
        return list(_files_in(*own))
    projects = _project_folders(directory)
    nearest = next((folder for folder in projects if os.path.isdir(folder)), projects[0])  # noqa: PTH112 (never raises)
    return list(_files_in(*own, nearest))


# Building paths costs more than reading the files, hence these two caches.
@lru_cache
def _project_folders(directory: Path) -> tuple[Path, ...]:
    return tuple(folder / ".opencode" for folder in (directory.absolute(), *directory.absolute().parents))


@lru_cache
def _files_in(*folders: Path | str | None) -> tuple[Path, ...]:
    return tuple(dict.fromkeys(Path(folder, name) for folder in folders if folder for name in _NAMES))


def _layer(path: Path) -> _Layer | None:
    # The bytes are compared, because two quick edits can share a size and a time stamp.
    content: bytes | str
    try:
        content = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        content = f"{path}: cannot be read ({error.strerror}). Check its permissions."
    before, layer = _seen.get(path, (None, None))
    if content != before:
        known = [copy for copy in (layer, _stored(path)) if copy]
        last_good = max(known, key=lambda copy: copy.checked_at, default=_Layer({}, []))
        layer = _validate(path, content, last_good) if isinstance(content, bytes) else _broken(content, last_good)
        _seen[path] = content, layer
    return layer


def _validate(path: Path, data: bytes, last_good: _Layer) -> _Layer:
    digest = hashlib.sha256(__version__.encode() + data).hexdigest()
    if digest == last_good.digest:
        return last_good
    if not data:
        return _Layer({}, [])  # not kept as the last good copy: an editor may be halfway through a save
    from foldline.core.settings.check import check  # pydantic and json5 would double the CLI's start-up

    try:
        layer = _Layer(*check(path, data), digest, max(time.time(), last_good.checked_at + 1))
    except BrokenFile as error:
        return _broken(str(error), last_good)
    if paths.data_dir().is_dir():
        with suppress(OSError):
            write_atomically(_copy_of(path), json.dumps({"format": _FORMAT, "layer": asdict(layer)}).encode())
    return layer


def _broken(problem: str, last_good: _Layer) -> _Layer:
    meanwhile = "its last good settings apply" if last_good.checked_at else "the file is ignored"
    return replace(last_good, problems=[f"{problem} For now, {meanwhile}."], digest="")


def _copy_of(path: Path) -> Path:
    return paths.state_dir() / "settings" / f"{hashlib.sha256(bytes(path)).hexdigest()[:16]}.json"


def _stored(path: Path) -> _Layer | None:
    with suppress(OSError, ValueError):
        match json.loads(_copy_of(path).read_bytes()):
            case {"format": version, "layer": dict(layer)} if version == _FORMAT:
                return _Layer(**layer)
    return None


@lru_cache
def _merge(layers: tuple[_Layer, ...]) -> Loaded:
    values: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for layer in layers
        for name, value in layer.values.items()
    }
    if "debug" in values:
        values.setdefault("daily_log", values["debug"])
    local = {name.removeprefix("local."): values.pop(name) for name in list(values) if name.startswith("local.")}
    problems = tuple(problem for layer in layers for problem in layer.problems)
    return Loaded(Settings(**values, local=LocalModels(**local)), problems)
