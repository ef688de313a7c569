"""The bridge as the one file that OpenCode loads."""

import hashlib
import json
import re
import sys
from functools import cache
from pathlib import Path
from typing import Any

from foldline.core.policy.fallback import FIGURES

FILE_NAME = "foldline.js"
_PACKAGE = Path(__file__).parents[2]
# In dependency order. OpenCode reloads a changed plugin file but not what it imports, so they are joined into one.
_MODULES = (
    *("place", "engine", "host", "shape", "join", "anthropic", "fallback", "request", "verdict", "refusals", "tools"),
    *(f"opencode2/{name}" for name in ("calls", "http", "hooks")),
    *(f"opencode1/{name}" for name in ("messages", "checkpoint", "calls", "http", "turns", "hooks")),
    "plugin",
)
# OpenCode 1.x may take any export for a plugin, so only the default one stays.
_BETWEEN_MODULES = re.compile(r'^import .* from "\.\.?/.*"\n|^export (?!default)', re.MULTILINE)
_STAMP = re.compile(r"^const INSTALL = (\{.*\})$", re.MULTILINE)


@cache
def texts() -> dict[str, Any]:
    """What the bridge needs to say without an engine, and the tools that it registers."""
    loaded: dict[str, Any] = json.loads((_PACKAGE / "core" / "prompts" / "bridge.json").read_bytes())
    return loaded


def _source() -> str:
    modules = (_BETWEEN_MODULES.sub("", (_PACKAGE / "bridge" / f"{name}.js").read_text("utf-8")) for name in _MODULES)
    constants = f"const TEXT = {json.dumps(texts(), indent=2)}\nconst FIGURES = {json.dumps(FIGURES)}\n"
    return "\n".join((constants, *modules))


def build() -> str:
    """Names this version of the bridge."""
    return hashlib.sha256(_source().encode()).hexdigest()[:12]


def render(path: Path, project: bool = False, python: str = "") -> bytes:
    """The plugin file, which starts the engine with this interpreter or `python`. `path` is where it is installed."""
    stamp = json.dumps({"python": python or sys.executable, "build": build(), "path": str(path), "project": project})
    header = "// Written by `foldline install`, and rewritten on upgrade. Remove it with `foldline uninstall`."
    return f"{header}\nconst INSTALL = {stamp}\n\n{_source()}".encode()


def stamp_of(path: Path) -> dict[str, str | bool] | None:
    """What an installed bridge says of itself: `python`, `build`, `path` and `project`."""
    found = _STAMP.search(path.read_text("utf-8", "replace")) if path.is_file() else None
    return json.loads(found[1]) if found else None


def installed_at(path: Path) -> Path | None:
    """Where the bridge at `path` was installed, which names its receipt. It differs once the folder has moved."""
    return Path(str(stamp["path"])) if (stamp := stamp_of(path)) else None
