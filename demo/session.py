"""One OpenCode session, driven as its user would, with a script for its model."""

import json
import subprocess
from collections import deque
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

from foldline.core.errors import FoldlineError
from foldline.demo.project import Project
from foldline.demo.provider import ScriptedModel
from foldline.demo.reply import Reply, call
from foldline.demo.request import Kind, Request
from foldline.demo.script import Handler, Script, Step
from foldline.demo.server import Server


class Session:
    def __init__(self, server: Server, model: ScriptedModel, project: Project, session_id: str) -> None:
        self.server = server
        self.model = model
        self.project = project
        self.id = session_id
        self.script = model.script(session_id)
        self.last_prompt = ""  # a message id

    # What the model will do

    def queue(self, *steps: Step) -> Self:
        self.script.queue.extend(steps)
        return self

    def on(self, **handlers: Handler) -> Self:
        """Replaces the answer to `fold`, `squash`, `handoff`, `title` or `summary` requests."""
        self.script.handlers.update(handlers)
        return self

    def delegation(self, script: Script, agent: str = "explore") -> Reply:
        """The step that starts a subagent, whose model will follow `script`."""
        self.script.subagents.append(script)
        return call("subagent", agent=agent, description="Read files", prompt="Read the files and report.")

    # What the user does in OpenCode

    def work(
        self,
        steps: int = 1,
        output_chars: int = 2000,
        text_chars: int = 0,
        prompt: str = "Read the next files.",
        *,
        reasoning_chars: int = 0,
        parallel: int = 1,
        call_id: str = "",
        wait: bool = True,
    ) -> Self:
        """One turn: `steps` steps that read files, then one that says it is done."""
        self.queue(*self.project.steps(steps, output_chars, text_chars, reasoning_chars, parallel, call_id))
        return self.prompt(prompt, wait=wait)

    def delegate(self, steps: Iterable[Step], agent: str = "explore") -> Self:
        """One turn in which a subagent takes `steps`. Returns the subagent's session."""
        return self._delegate(Script(deque(steps)), agent)

    def _delegate(self, script: Script, agent: str) -> Self:
        self.queue(self.delegation(script, agent)).prompt("Have a subagent read the files.")
        if not script.log:
            raise FoldlineError(f"The subagent never started: {self.requests[-1].last_text}")
        return self.sibling(script.log[0].session)

    def prompt(self, text: str, wait: bool = True, files: Iterable[Path] = ()) -> Self:
        attached = [{"uri": path.as_uri()} for path in files]
        self.last_prompt = self._post("prompt", text=text, files=attached)["id"]
        return self.wait() if wait else self

    def wait(self) -> Self:
        self._api("POST", f"experimental/session/{self.id}/wait")
        return self

    # What the user does with Foldline

    def cli(self, *args: str, check: bool = True) -> subprocess.CompletedProcess[str]:
        return self.server.home.cli("--session", self.id, *args, cwd=self.project.path, check=check)

    def status(self) -> Any:
        return json.loads(self.cli("status", "--json").stdout)

    # What the model saw

    @property
    def requests(self) -> Sequence[Request]:
        """Steps and Foldline's requests, refused or not; no titles or native summaries."""
        return self._logged("step")

    @property
    def refused(self) -> list[Request]:
        return [request for request in self.script.log if request.refused]

    def asks(self, kind: str | None = None) -> list[Request]:
        """The requests that end with one of Foldline's."""
        return [request for request in self.requests if request.ask and kind in (None, request.ask.kind)]

    @property
    def bill(self) -> float:
        return sum(request.cost for request in self.script.log)

    # What OpenCode holds

    def export(self) -> Any:
        return self._api("GET", f"experimental/session/{self.id}/export")

    def messages(self, kind: str | None = None) -> list[dict[str, Any]]:
        """The stored messages, or those of one type, oldest first."""
        return [message for message in self.export()["messages"] if kind in (None, message["type"])]

    @property
    def errors(self) -> list[str]:
        return [message["error"]["message"] for message in self.messages("idle") if "error" in message]

    def _api(self, method: str, path: str, body: object = None) -> Any:
        return self.server.api(method, path, body, self.project)

    def _post(self, action: str, /, **body: object) -> Any:
        return self._api("POST", f"session/{self.id}/{action}", body)

    def sibling(self, session_id: str) -> Self:
        return type(self)(self.server, self.model, self.project, session_id)

    def _logged(self, kind: Kind) -> Sequence[Request]:
        return [request for request in self.script.log if request.kind == kind]
