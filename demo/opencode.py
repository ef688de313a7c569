"""The real OpenCode in a throwaway home, talking to the scripted model."""

import json
import lzma
import secrets
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

from foldline.demo.catalog import MODELS, Model, reference
from foldline.demo.history import IMPORT_LIMIT, History, append_rows
from foldline.demo.home import Home
from foldline.demo.project import Project
from foldline.demo.provider import ScriptedModel
from foldline.demo.server import Server
from foldline.demo.session import Session


class OpenCode(Server):
    major = 2
    home_type = Home
    model_type = ScriptedModel
    session_type = Session

    def __init__(
        self, home: Home, model: ScriptedModel, project: Project, cleanup: ExitStack, version: str | None
    ) -> None:
        super().__init__(home, version)
        self.model = model
        self.project = project  # where sessions go unless told otherwise
        self._cleanup = cleanup
        cleanup.callback(self.stop)

    @classmethod
    @contextmanager
    def throwaway(
        cls,
        root: Path | None = None,
        *,
        version: str | None = None,
        models: Iterable[Model] = MODELS,
        bridge: bool = True,
        allow_all: bool = True,
        config: Mapping[str, Any] | None = None,
        env: Mapping[str, str] | None = None,
        keep_bodies: bool = True,
        start: bool = True,
    ) -> Iterator[Self]:
        """Leaves no process behind, nor any file unless `root` is given. `config` sets keys of opencode.json."""
        with ExitStack() as cleanup:
            home = cls.home_type(root or Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="foldline-"))))
            model = cleanup.enter_context(cls.model_type(models, keep_bodies))
            home.env.update({**model.server.dead_end, **(env or {})})
            opencode = cls(home, model, home.project(), cleanup, version)
            home.update_config({"model": opencode.default_model, "providers": model.providers()})
            if allow_all:
                home.update_config({"permissions": [{"action": "*", "resource": "*", "effect": "allow"}]})
            if bridge:
                home.add_bridge()
            home.update_config(config or {})
            if start:
                opencode.start()
            yield opencode

    @property
    def default_model(self) -> str:
        return next(iter(self.model.models))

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

    def session(
        self,
        model: str | None = None,
        agent: str = "build",
        title: str | None = "Scripted session",
        project: Project | None = None,
    ) -> Session:
        """With no title, OpenCode asks the model for one."""
        body = {"model": reference(model or self.default_model), "agent": agent, **({"title": title} if title else {})}
        return self._open("session", body, project or self.project)

    def import_history(self, history: History, model: str | None = None, project: Project | None = None) -> Session:
        project = project or self.project
        export = history.export(project, model or self.default_model)
        first, rest = export["messages"][:IMPORT_LIMIT], export["messages"][IMPORT_LIMIT:]
        session = self._open("experimental/session/import", {**export, "messages": first}, project)
        if rest:
            append_rows(self.home.database, session.id, rest)
        return session

    def import_file(
        self, export: Path, model: str | None = None, project: Project | None = None, new_ids: bool = False
    ) -> Session:
        """The file may be compressed with xz. Without `new_ids`, a store takes each file once."""
        body = json.loads(lzma.decompress(export.read_bytes()) if export.suffix == ".xz" else export.read_bytes())
        return self._import(body, model or self.default_model, project or self.project, new_ids)

    def _import(self, body: dict[str, Any], model: str, project: Project, new_ids: bool) -> Session:
        if new_ids:
            suffix = secrets.token_hex(3)
            for record in (body["info"], *body["messages"]):
                record["id"] += suffix
        body["info"]["model"] = reference(model)
        return self._open("experimental/session/import", body, project)

    def _open(self, path: str, body: Mapping[str, Any], project: Project) -> Session:
        created = self.api("POST", path, {**body, "location": {"directory": str(project.path)}})
        return self.session_type(self, self.model, project, created["id"])


throwaway = OpenCode.throwaway
