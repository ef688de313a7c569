"""Tries the bridge on a private OpenCode 2 server."""

import base64
import json
import secrets
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

import psutil

from foldline.core.host import bridge
from foldline.core.host.probe import PATIENCE, Inconclusive, place_bridge, throwaway

# Some providers would look for model servers on this machine.
_NO_DISCOVERY = json.dumps({"plugins": ["-opencode.provider.*"]})


def load_failure(binary: str) -> str | None:
    """Why OpenCode refuses the bridge, or None if it loads it. Raises `Inconclusive` if there is no telling."""
    with throwaway() as (home, environment):
        place_bridge(home)
        environment |= {"OPENCODE_CONFIG_CONTENT": _NO_DISCOVERY, "OPENCODE_PASSWORD": secrets.token_hex()}
        try:
            with _server(binary, home, environment) as address:
                state = _bridge_state(address, environment["OPENCODE_PASSWORD"], home)
        except (OSError, HTTPException, ValueError, KeyError) as error:
            raise Inconclusive("a private OpenCode server did not start, or did not answer as expected") from error
    return None if state["status"] == "active" else str(state.get("error", state["status"]))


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
            yield urlsplit(json.loads(reader.submit(server.stdout.readline).result(PATIENCE))["url"]).netloc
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
    deadline = time.monotonic() + PATIENCE
    with closing(HTTPConnection(address, timeout=PATIENCE)) as connection:
        while time.monotonic() < deadline:  # the first request for a directory sets its plugins loading
            connection.request("GET", "/api/plugin?" + urlencode({"location[directory]": directory}), headers=headers)
            for plugin in json.load(connection.getresponse())["data"]:
                if plugin["source"].get("path", "").endswith(bridge.FILE_NAME):
                    return dict(plugin["state"])
            time.sleep(0.1)
    raise Inconclusive(f"a private OpenCode server did not list it within {PATIENCE} s")
