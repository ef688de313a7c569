"""The real OpenCode in a throwaway home, talking to the scripted model."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self

from foldline.demo.catalog import Model, reference
from foldline.demo.home import Home
from foldline.demo.project import Project
from foldline.demo.provider import ScriptedModel
from foldline.demo.server import Server
from foldline.demo.session import Session


class OpenCode(Server):
    home_type = Home
    model_type = ScriptedModel
    session_type: ClassVar[type[Session]] = Session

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
        models: Iterable[Model],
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

    def _open(self, path: str, body: Mapping[str, Any], project: Project) -> Session:
        created = self.api("POST", path, {**body, "location": {"directory": str(project.path)}})
        return self.session_type(self, self.model, project, created["id"])
