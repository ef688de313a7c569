"""OpenCode's own configuration, read in OpenCode's order. It can hold API keys, so only chosen values leave here."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from foldline.core.disk import jsonc, paths

FILE_NAMES = ("opencode.json", "opencode.jsonc")
INLINE = Path("$OPENCODE_CONFIG_CONTENT")


@dataclass(frozen=True, slots=True)
class Layer:
    """One config file. OpenCode skips a file that has a `problem`, so it then has no values."""

    path: Path
    text: str = field(repr=False)
    values: dict[str, Any] = field(repr=False)
    problem: str | None = None

    @property
    def auto_compaction(self) -> bool | None:
        auto = _dig(self.values, "compaction", "auto")
        return auto if isinstance(auto, bool) else None

    @property
    def plugins(self) -> list[tuple[str, str]]:
        """Each listed plugin with its `file:line`. On OpenCode 2, a leading `-` switches a plugin off."""
        listed = [(key, self.values[key]) for key in _spellings("plugin") if isinstance(self.values.get(key), list)]
        return [
            (name, self.place(key, index))
            for key, entries in listed
            for index, entry in enumerate(entries)
            if (name := _plugin_name(entry))
        ]

    def place(self, *keys: str | int) -> str:
        return f"{self.path}:{jsonc.line_of(self.text, *keys)}"


@dataclass(frozen=True, slots=True)
class ConfiguredModel:
    """Limits in tokens and prices in dollars per million tokens; None where the config is silent."""

    context_limit: int | None = None
    input_limit: int | None = None
    output_limit: int | None = None
    input_price: float | None = None
    output_price: float | None = None
    cache_read_price: float | None = None
    cache_write_price: float | None = None


def global_dir() -> Path:
    """One that both versions read. OpenCode 2 reads `$OPENCODE_CONFIG_DIR` instead of the usual one, 1.x as well."""
    return Path(os.environ.get("OPENCODE_CONFIG_DIR") or paths.config_dir()).absolute()


def project_config_disabled() -> bool:
    """Whether this process is to leave a project's own configuration unread, as in a clone that is not trusted."""
    disabled = os.environ.get("OPENCODE_CONFIG_PROJECT_DISABLE", os.environ.get("OPENCODE_DISABLE_PROJECT_CONFIG", ""))
    return disabled.lower() in ("1", "true")


def config_dirs(directory: Path) -> list[Path]:
    """The directories whose `plugins` folder OpenCode loads, in its order."""
    if paths.major() == 1:
        return _config_dirs_of_1(directory)
    return [global_dir(), *(folder / ".opencode" for folder in _project_folders(directory)), _managed_dir()]


def layers(directory: Path, major: int | None = None) -> list[Layer]:
    """The config that applies in `directory`, the weakest first. By default, for the version being worked on."""
    if (major or paths.major()) == 1:
        usual, *others = _config_dirs_of_1(directory)
        first, folders = [*_read(usual / "config.json"), *layers_in(usual)], [*_repository_folders(directory), *others]
    else:
        above = _project_folders(directory)
        first, folders = layers_in(global_dir()), [*above, *(folder / ".opencode" for folder in above)]
    explicit, inline = os.environ.get("OPENCODE_CONFIG"), os.environ.get(INLINE.name[1:])
    return [
        *first,
        *(_read(Path(explicit).absolute()) if explicit else ()),
        *layers_in(*folders),
        *([_parse(INLINE, os.fsencode(inline))] if inline else ()),
        *layers_in(_managed_dir()),
    ]


def layers_in(*folders: Path) -> list[Layer]:
    return [layer for folder in folders for name in FILE_NAMES for layer in _read(folder / name)]


def auto_compaction_layer(directory: Path, major: int | None = None) -> Layer | None:
    """The layer that has the last word on `compaction.auto`. With none, native auto-compaction is on."""
    return next((layer for layer in reversed(layers(directory, major)) if layer.auto_compaction is not None), None)


def configured_model(directory: Path, provider_id: str, model_id: str) -> ConfiguredModel | None:
    """What the user's config says of a model's limits and prices, if it says anything."""
    found: dict[str, Any] = {}
    for layer in layers(directory):
        for section in _spellings("provider"):
            found |= model_fields(_dig(layer.values, section), provider_id, model_id)
    return ConfiguredModel(**found) if found else None


def model_fields(providers: object, provider_id: str, model_id: str) -> dict[str, Any]:
    """Those fields of a `ConfiguredModel` that a table of providers gives."""
    model = _dig(providers, provider_id, "models", model_id)
    cost = _dig(model, "cost")
    cost = cost[0] if isinstance(cost, list) and cost else cost
    limits = {f"{kind}_limit": _dig(model, "limit", kind) for kind in ("context", "input", "output")}
    prices = {f"{kind}_price": _dig(cost, kind) for kind in ("input", "output", "cache_read", "cache_write")}
    cache = {f"cache_{kind}_price": _dig(cost, "cache", kind) for kind in ("read", "write")}
    found: dict[str, Any] = {name: int(value) or None for name, value in _amounts(limits)}
    return found | {name: float(value) for name, value in (*_amounts(prices), *_amounts(cache))}


def _spellings(key: str) -> tuple[str, ...]:
    """OpenCode 2 has made the key plural, and reads the old one too."""
    return (key,) if paths.major() == 1 else (key, f"{key}s")


def _amounts(values: dict[str, Any]) -> Iterator[tuple[str, float]]:
    return ((name, value) for name, value in values.items() if type(value) in (int, float) and 0 <= value < 2**53)


def _dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _plugin_name(entry: object) -> str | None:
    match entry:
        case str(name) | [str(name), *_] | {"package": str(name)}:
            return name
    return None


def _project_folders(directory: Path) -> list[Path]:
    """From the root of the file system down: OpenCode does not stop at the top of a repository."""
    if project_config_disabled():
        return []
    directory = directory.absolute()
    return [folder for folder in (*reversed(directory.parents), directory) if folder != global_dir()]


def _repository_folders(directory: Path) -> list[Path]:
    """From the top of the repository down, which is as far as 1.x looks."""
    folders = _project_folders(directory)
    return folders[max((at for at, folder in enumerate(folders) if (folder / ".git").exists()), default=0) :]


def _config_dirs_of_1(directory: Path) -> list[Path]:
    hidden = (folder / ".opencode" for folder in (*reversed(_repository_folders(directory)), Path.home()))
    return list(dict.fromkeys((paths.config_dir().absolute(), *hidden, global_dir())))


def _managed_dir() -> Path:
    system = {"darwin": "/Library/Application Support", "win32": os.environ.get("PROGRAMDATA", "C:\\ProgramData")}
    return Path(system.get(sys.platform, "/etc"), "opencode")


def _read(path: Path) -> list[Layer]:
    try:
        return [_parse(path, path.read_bytes())]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        return [Layer(path, "", {}, f"{path}: cannot be read ({error.strerror}). Check its permissions.")]


@lru_cache(maxsize=32)
def _parse(path: Path, data: bytes) -> Layer:
    try:
        text = jsonc.decode(path, data)
        return Layer(path, text, jsonc.parse(path, text))
    except jsonc.BrokenFile as error:
        return Layer(path, "", {}, str(error))
