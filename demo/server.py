"""One `opencode serve` process, and its HTTP API."""

import base64
import json
import os
import re
import secrets
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from http.client import HTTPConnection
from typing import Any, TypeVar

import psutil

from foldline.core.errors import FoldlineError
from foldline.demo import binary
from foldline.demo.home import Home
from foldline.demo.loopback import HOST
from foldline.demo.project import Project
from foldline.demo.reply import PATIENCE

T = TypeVar("T")
_LISTENING = re.compile(r"http://127\.0\.0\.1:(\d+)\D")
_GRACE = 5


class ApiError(FoldlineError):
    """OpenCode refused a call."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


def until(condition: Callable[[], T | None], what: str = "the condition", timeout: float = 30) -> T:
    """Waits for `condition` to return something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout} s for {what}.")
        time.sleep(0.02)
    return result


class Server:
    def __init__(self, home: Home, version: str | None = None) -> None:
        self.home = home
        self.version = binary.chosen_version(version)
        self.password = secrets.token_hex(16)
        self.output = home.root / f"opencode-{secrets.token_hex(4)}.log"
        self.timeout: float = PATIENCE
        self.port = 0
        self._process: subprocess.Popen[bytes] | None = None
        self._orphans: list[psutil.Process] = []

    @property
    def process(self) -> psutil.Process:
        if not self._process:
            raise FoldlineError("OpenCode is not running. Start it first.")
        return psutil.Process(self._process.pid)

    def start(self) -> None:
        self._process = self._spawn()
        self.port = until(self._announced_port, "OpenCode to start", PATIENCE)

    def _spawn(self) -> subprocess.Popen[bytes]:
        # With --stdio it ends when its input closes, so even if we are killed.
        return self._serve(["--stdio", "--port", "0"], {"OPENCODE_PASSWORD": self.password})

    def _serve(self, options: list[str], env: dict[str, str]) -> subprocess.Popen[bytes]:
        with self.output.open("wb") as output:
            return subprocess.Popen(
                [binary.find(self.version), "serve", "--hostname", HOST, *options],
                env=self.home.env | env,
                cwd=self.home.root,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def _announced_port(self) -> int | None:
        printed = self.output.read_text("utf-8", "replace")
        if self._process and self._process.poll() is not None:
            raise FoldlineError(f"OpenCode ended as it started, saying: {' '.join(printed.split())[-300:]}")
        found = _LISTENING.search(printed)
        return int(found[1]) if found else None

    def stop(self) -> None:
        """Ends OpenCode and all that it started."""
        if (group := self._end(subprocess.Popen.terminate)) and sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):  # macOS denies a signal to a group of zombies
                os.killpg(group, signal.SIGKILL)
        while self._orphans:
            with suppress(psutil.NoSuchProcess):
                self._orphans.pop().kill()

    def _end(self, send: Callable[[subprocess.Popen[bytes]], None]) -> int | None:
        if not (process := self._process):
            return None
        with suppress(psutil.NoSuchProcess):
            self._orphans += self.process.children(recursive=True)
        self._process = None
        send(process)
        try:
            process.wait(_GRACE)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
        process.communicate()  # closes its stdin
        return process.pid

    def api(self, method: str, path: str, body: object = None, project: Project | None = None) -> Any:
        """Calls `/api/PATH`, and returns the answer's `data`. OpenCode 2 need not be told a session's project."""
        answer = self._call(method, f"/api/{path}", body)
        return answer.get("data", answer) if isinstance(answer, dict) else answer

    @property
    def _headers(self) -> dict[str, str]:
        credentials = base64.b64encode(f"opencode:{self.password}".encode()).decode()
        return {"authorization": f"Basic {credentials}", "content-type": "application/json"}

    def _call(self, method: str, path: str, body: object) -> Any:
        if not self._process:
            raise ApiError(f"OpenCode is not running, so {method} {path} cannot be sent. Start it first.")
        with closing(HTTPConnection(HOST, self.port, timeout=self.timeout)) as connection:
            connection.request(method, path, None if body is None else json.dumps(body).encode(), self._headers)
            response = connection.getresponse()
            answer = response.read()
        if (status := response.status) >= 400:
            raise ApiError(f"OpenCode answered {method} {path} with {status}: {answer[:500].decode()}", status)
        return json.loads(answer or "null")
