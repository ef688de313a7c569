"""Tries OpenCode and the engine for real. OpenCode gets throwaway directories, and never sees the user's data."""

import base64
import json
import os
import re
import secrets
import shutil
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlencode, urlsplit

import psutil

from foldline.core.disk.files import write_atomically
from foldline.core.host import bridge

_PATIENCE = 30  # seconds
_OFFLINE = {
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_FREE_MODELS": "1",
    "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
    # Some providers would look for model servers on this machine.
    "OPENCODE_CONFIG_CONTENT": json.dumps({"plugins": ["-opencode.provider.*"]}),
}


class Inconclusive(Exception):
    """The trial itself did not work, which says nothing about the bridge."""


def find_opencode() -> str | None:
    return shutil.which("opencode") or shutil.which("opencode", path=Path.home() / ".opencode" / "bin")


def opencode_version(binary: str) -> str | None:
    with _throwaway() as (home, environment), suppress(OSError, subprocess.TimeoutExpired):
        done = _run([binary, "--version"], cwd=home, env=environment)
        if not done.returncode and (found := re.search(r"\d+\.\d+\.\d+\S*", done.stdout)):
            return found[0]
    return None


def engine_failure(python: str) -> str | None:
    """Why the engine does not start under this interpreter, or None if it does."""
    try:
        done = _run([python, "-E", "-P", "-m", "foldline.core.engine", "--check"])
    except OSError as error:
        return error.strerror
    except subprocess.TimeoutExpired:
        return f"no answer within {_PATIENCE} s"
    if not done.returncode and done.stdout.split()[-1:] == ["ok"]:
        return None
    return done.stderr.strip().rpartition("\n")[2] or f"exit code {done.returncode}"


def load_failure(binary: str) -> str | None:
    """Why OpenCode refuses the bridge, or None if it loads it. Raises `Inconclusive` if there is no telling."""
    with _throwaway() as (home, environment):
        plugin = home / "config" / "opencode" / "plugins" / bridge.FILE_NAME
        write_atomically(plugin, bridge.render(plugin))
        try:
            with _server(binary, home, environment) as address:
                state = _bridge_state(address, environment["OPENCODE_PASSWORD"], home)
        except (OSError, HTTPException, ValueError, KeyError) as error:
            raise Inconclusive("a private OpenCode server did not start, or did not answer as expected") from error
    return None if state["status"] == "active" else str(state.get("error", state["status"]))


def _run(command: list[str], **options: Any) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=_PATIENCE, **options
    )


@contextmanager
def _throwaway() -> Iterator[tuple[Path, dict[str, str]]]:
    with TemporaryDirectory(prefix="foldline-", ignore_cleanup_errors=True) as name:
        home = Path(name).resolve()
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("OPENCODE_")}
        folders = {f"XDG_{kind.upper()}_HOME": str(home / kind) for kind in ("config", "data", "state", "cache")}
        yield home, inherited | folders | _OFFLINE | {"OPENCODE_PASSWORD": secrets.token_hex()}


@contextmanager
def _server(binary: str, home: Path, environment: dict[str, str]) -> Iterator[str]:
    # With --stdio the server ends when its input closes, so it cannot outlive us even if we are killed.
    command = [binary, "serve", "--stdio", "--hostname", "127.0.0.1", "--port", "0"]
    pipe, null = subprocess.PIPE, subprocess.DEVNULL
    with (
        subprocess.Popen(command, cwd=home, env=environment, stdin=pipe, stdout=pipe, stderr=null) as server,
        ThreadPoolExecutor() as reader,
    ):
        assert server.stdout
        try:
            yield urlsplit(json.loads(reader.submit(server.stdout.readline).result(_PATIENCE))["url"]).netloc
        finally:
            _end_with_children(server.pid)


def _end_with_children(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        for process in (*root.children(recursive=True), root):
            with suppress(psutil.NoSuchProcess):
                process.kill()


def _bridge_state(address: str, password: str, directory: Path) -> dict[str, Any]:
    headers = {"Authorization": "Basic " + base64.b64encode(f"opencode:{password}".encode()).decode()}
    deadline = time.monotonic() + _PATIENCE
    with closing(HTTPConnection(address, timeout=_PATIENCE)) as connection:
        while time.monotonic() < deadline:  # the first request for a directory sets its plugins loading
            connection.request("GET", "/api/plugin?" + urlencode({"location[directory]": directory}), headers=headers)
            for plugin in json.load(connection.getresponse())["data"]:
                if plugin["source"].get("path", "").endswith(bridge.FILE_NAME):
                    return dict(plugin["state"])
            time.sleep(0.1)
    raise Inconclusive(f"a private OpenCode server did not list it within {_PATIENCE} s")
