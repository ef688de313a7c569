"""Tries OpenCode and the engine for real. OpenCode gets throwaway directories, and never sees the user's data."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from foldline.core.disk.files import write_atomically
from foldline.core.host import bridge

PATIENCE = 30  # seconds
_OFFLINE = {
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_FREE_MODELS": "1",
    "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
}


class Inconclusive(Exception):
    """The trial itself did not work, which says nothing about the bridge."""


def find_programs() -> list[str]:
    """`opencode`, and `opencode2`, which is OpenCode 2's name beside 1.x."""
    own_folder = Path.home() / ".opencode" / "bin"
    found = (shutil.which(name) or shutil.which(name, path=own_folder) for name in ("opencode", "opencode2"))
    return list({Path(program).resolve(): program for program in found if program}.values())


def opencode_version(binary: str) -> str | None:
    with throwaway() as (home, environment), suppress(OSError, subprocess.TimeoutExpired):
        done = run([binary, "--version"], cwd=home, env=environment)
        if not done.returncode and (found := re.search(r"\d+\.\d+\.\d+\S*", done.stdout)):
            return found[0]
    return None


def engine_failure(python: str) -> str | None:
    """Why the engine does not start under this interpreter, or None if it does."""
    try:
        done = run([python, "-E", "-P", "-m", "foldline.core.engine", "--check"])
    except OSError as error:
        return error.strerror
    except subprocess.TimeoutExpired:
        return f"no answer within {PATIENCE} s"
    if not done.returncode and done.stdout.split()[-1:] == ["ok"]:
        return None
    return done.stderr.strip().rpartition("\n")[2] or f"exit code {done.returncode}"


def run(command: list[str], **options: Any) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=PATIENCE, **options
    )


@contextmanager
def throwaway() -> Iterator[tuple[Path, dict[str, str]]]:
    with TemporaryDirectory(prefix="foldline-", ignore_cleanup_errors=True) as name:
        home = Path(name).resolve()
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("OPENCODE_")}
        folders = {f"XDG_{kind.upper()}_HOME": str(home / kind) for kind in ("config", "data", "state", "cache")}
        yield home, inherited | folders | _OFFLINE


def place_bridge(home: Path) -> Path:
    """Returns the config directory. This bridge finds no engine, which would outlive OpenCode and leave files here."""
    plugin = home / "config" / "opencode" / "plugins" / bridge.FILE_NAME
    write_atomically(plugin, bridge.render(plugin, python=str(home / "no-engine")))
    return plugin.parents[1]
