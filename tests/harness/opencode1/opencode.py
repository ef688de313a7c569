"""One `opencode serve` process of 1.x."""

import json
import secrets
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection
from typing import Any
from unittest import SkipTest
from urllib.parse import quote

from foldline.demo.catalog import reference
from foldline.demo.loopback import HOST
from foldline.demo.project import Project
from foldline.demo.server import until
from foldline.demo.session import Session
from tests.harness.history import History
from tests.harness.opencode1 import imports
from tests.harness.opencode1.config import obstacle
from tests.harness.opencode1.events import Events
from tests.harness.opencode1.home import Home1, skip_npm_install
from tests.harness.opencode1.model import ScriptedModel1
from tests.harness.opencode1.session import Session1
from tests.harness.opencode2 import OpenCode

# 1.x does not watch its standard input, so this process does: the pipe closes even if the harness is killed.
_WATCHDOG = "import os, sys; sys.stdin.read(); os.kill(int(sys.argv[1]), 9)"


class OpenCode1(OpenCode):
    major = 1
    home_type = Home1
    model_type = ScriptedModel1
    session_type = Session1

    def __init__(self, *args: Any) -> None:
        self._watchdog: subprocess.Popen[bytes] | None = None
        self._catching_up = threading.Lock()
        self.events = Events()
        super().__init__(*args)

    def start(self) -> None:
        super().start()
        self.events.follow(HTTPConnection(HOST, self.port), self._headers)

    def api(self, method: str, path: str, body: object = None, project: Project | None = None) -> Any:
        """Calls `/PATH` for a project, by default the current one."""
        directory = quote(str((project or self.project).path))
        return self._call(method, f"/{path}{'&' if '?' in path else '?'}directory={directory}", body)

    def interrupt_all(self) -> None:
        for session in self.api("GET", "session/status"):
            self.api("POST", f"session/{session}/abort")

    def obstacle(self, model: str) -> str | None:
        return obstacle(self.model.models[model]) if model in self.model.models else None

    def require(self, model: str) -> None:
        if reason := self.obstacle(model):
            raise SkipTest(reason)

    def has_plugins(self, project: Project) -> bool:
        folders = (self.home.config_dir, project.path / ".opencode")
        return any(any(folder.glob("plugin*/*")) for folder in folders)

    def bridge_is_idle(self, session: str) -> bool | None:
        """None where the bridge was not added by the harness."""
        port = self.home.root / f"idle-{self.process.pid}.port"
        if not port.exists():
            return None
        number = int(until(port.read_text))
        with closing(HTTPConnection(HOST, number, timeout=self.timeout)) as connection:
            connection.request("GET", f"/{session}")
            return bool(json.load(connection.getresponse()))

    def catch_up(self, project: Project) -> None:
        """Returns once every event so far has arrived."""
        with self._catching_up:
            seen, deadline = self.events.echoes, time.monotonic() + self.timeout
            if self._process:
                self.api("POST", "tui/append-prompt", {"text": ""}, project)
            while self._process and self.events.echoes == seen:
                if time.monotonic() > deadline:
                    raise TimeoutError("OpenCode's event stream has stopped.")
                time.sleep(0.001)

    def session(
        self,
        model: str | None = None,
        agent: str = "build",
        title: str | None = "Scripted session",
        project: Project | None = None,
    ) -> Session:
        model, project = model or self.default_model, project or self.project
        self._boot(project, model)
        body = {"model": reference(model), "agent": agent, **({"title": title} if title else {})}
        return Session1(self, self.model, project, self.api("POST", "session", body, project)["id"])

    def import_history(self, history: History, model: str | None = None, project: Project | None = None) -> Session:
        model, project = model or self.default_model, project or self.project
        # 1.x has no flag for a session at work, and one that called a tool a moment ago looks as if it were.
        history = replace(history, idle_seconds=max(history.idle_seconds, 11))
        return self._import(history.export(project, model), model, project, new_ids=False)

    def _import(self, export: dict[str, Any], model: str, project: Project, new_ids: bool) -> Session:
        info = export["info"] | {"model": reference(model)}
        rows = imports.rows_of(export | {"info": info}, project.path)
        suffix = secrets.token_hex(3) if new_ids else ""
        imports.rename(rows, suffix)
        session = {
            "id": info["id"] + suffix,
            "project_id": self._boot(project, model),
            "slug": "imported",
            "directory": str(project.path),
            "title": info.get("title", "Imported session"),
            "version": self.version,
            "agent": info.get("agent", "build"),
            "model": json.dumps(info["model"]),
            "metadata": json.dumps(info["metadata"]) if "metadata" in info else None,
            "cost": info.get("cost", 0),
            "time_created": info["time"]["created"],
            "time_updated": info["time"]["updated"],
        }
        imports.insert(self.home.database, session, rows)
        return Session1(self, self.model, project, session["id"])

    def _boot(self, project: Project, model: str) -> str:
        """Has OpenCode load the project's config and plugins. Returns the project's id."""
        self.require(model)
        skip_npm_install(project.path / ".opencode")
        return str(self.api("GET", "project/current", project=project)["id"])

    def _spawn(self) -> subprocess.Popen[bytes]:
        with socket.create_server((HOST, 0)) as probe:  # given port 0, 1.x would take the user's usual port
            port = probe.getsockname()[1]
        process = self._serve(["--port", str(port)], {"OPENCODE_SERVER_PASSWORD": self.password})
        command = [sys.executable, "-I", "-S", "-c", _WATCHDOG, str(process.pid)]
        self._watchdog = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
        return process

    def _end(self, send: Callable[[subprocess.Popen[bytes]], None]) -> int | None:
        if watchdog := self._watchdog:
            self._watchdog = None
            watchdog.kill()
            watchdog.communicate()
        return super()._end(send)
