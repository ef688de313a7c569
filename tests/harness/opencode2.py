"""OpenCode 2, with all that tests do to its process and its store."""

import json
import lzma
import secrets
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, Self

import psutil

from foldline.demo import opencode
from foldline.demo.catalog import reference
from foldline.demo.loopback import HOST
from foldline.demo.project import Project
from foldline.demo.session import Session as DemoSession
from tests.harness import project as harness_project
from tests.harness.history import IMPORT_LIMIT, History, append_rows
from tests.harness.home import Home
from tests.harness.provider import ScriptedModel
from tests.harness.session import Session


class OpenCode(opencode.OpenCode):
    major = 2
    home_type = Home
    model_type = ScriptedModel
    session_type: ClassVar[type[Session]] = Session
    home: Home
    model: ScriptedModel
    project: harness_project.Project

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    def engines(self) -> list[psutil.Process]:
        """Foldline's engines under this OpenCode."""
        found = []
        for child in self.process.children():
            with suppress(psutil.NoSuchProcess):
                found += [child] if any("foldline.core.engine" in word for word in child.cmdline()) else []
        return found

    def kill(self) -> None:
        """`kill -9` of OpenCode alone. Its children have until `stop` to notice."""
        self._end(subprocess.Popen.kill)

    def restart(self) -> None:
        self.stop()
        self.start()

    def another(self) -> Self:
        """A second process on the same store."""
        other = type(self)(self.home, self.model, self.project, self._cleanup, self.version)
        other.start()
        return other

    def interrupt_all(self) -> None:
        for session in self.api("GET", "session/active"):
            self.api("POST", f"session/{session}/interrupt")

    def obstacle(self, model: str) -> str | None:
        """Why this OpenCode cannot use the model, if it cannot."""
        return None

    def configure(self, settings: Mapping[str, object] | str) -> Path:
        """Writes the project's compress.jsonc."""
        return self.project.configure(settings)

    def import_history(self, history: History, model: str | None = None, project: Project | None = None) -> DemoSession:
        project = project or self.project
        export = history.export(project, model or self.default_model)
        first, rest = export["messages"][:IMPORT_LIMIT], export["messages"][IMPORT_LIMIT:]
        session = self._open("experimental/session/import", {**export, "messages": first}, project)
        if rest:
            append_rows(self.home.database, session.id, rest)
        return session

    def import_file(
        self, export: Path, model: str | None = None, project: Project | None = None, new_ids: bool = False
    ) -> DemoSession:
        """The file may be compressed with xz. Without `new_ids`, a store takes each file once."""
        body = json.loads(lzma.decompress(export.read_bytes()) if export.suffix == ".xz" else export.read_bytes())
        return self._import(body, model or self.default_model, project or self.project, new_ids)

    def _import(self, body: dict[str, Any], model: str, project: Project, new_ids: bool) -> DemoSession:
        if new_ids:
            suffix = secrets.token_hex(3)
            for record in (body["info"], *body["messages"]):
                record["id"] += suffix
        body["info"]["model"] = reference(model)
        return self._open("experimental/session/import", body, project)
