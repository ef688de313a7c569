"""One OpenCode session, driven as its user would, with a script for its model."""

import json
import subprocess
import sys
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

from foldline.core.errors import FoldlineError
from foldline.demo.catalog import reference
from foldline.demo.faults import Failure, Faults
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

    def inject(self, faults: Faults, subagents: bool = False) -> Self:
        """Replaces this session's faults, and if asked those of the subagents that it starts from now on."""
        self.script.faults = faults
        self.script.subagent_faults = faults if subagents else None
        return self

    def fail(self, failure: Failure, times: int | None = 1) -> Self:
        """Fails the next requests whatever their size: all of them, if `times` is None."""
        self.script.faults = replace(self.script.faults, failure=failure, times=times)
        return self

    def delegation(self, script: Script, agent: str = "explore") -> Reply:
        """The step that starts a subagent, whose model will follow `script`."""
        self.script.subagents.append(script)
        return call("subagent", agent=agent, description="Read files", prompt="Read the files and report.")

    def evict_cache(self) -> Self:
        self.script.cache.clear()
        return self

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

    def delegate(
        self, steps: Iterable[Step], agent: str = "explore", faults: Faults | None = None, **handlers: Handler
    ) -> "Session":
        """One turn in which a subagent takes `steps`. Returns the subagent's session."""
        script = Script(deque(steps), handlers, faults=faults or Faults())
        self.queue(self.delegation(script, agent)).prompt("Have a subagent read the files.")
        if not script.log:
            raise FoldlineError(f"The subagent never started: {self.requests[-1].last_text}")
        return self.sibling(script.log[0].session)

    def prompt(self, text: str, wait: bool = True, files: Iterable[Path] = ()) -> Self:
        attached = [{"uri": path.as_uri()} for path in files]
        self.last_prompt = self._post("prompt", text=text, files=attached)["id"]
        return self.wait() if wait else self

    def queue_prompt(self, text: str) -> Self:
        """A prompt that waits for the end of the running turn."""
        self._post("prompt", text=text, delivery="queue")
        return self

    def next_request(self, text: str = "Go on.") -> Request:
        """Sends a small prompt, and returns the first request that it causes."""
        seen = len(self.requests)
        if not (caused := self.prompt(text).requests[seen:]):
            raise FoldlineError(f"The prompt caused no request. The session's errors: {self.errors}")
        return caused[0]

    def wait(self) -> Self:
        self._api("POST", f"experimental/session/{self.id}/wait")
        return self

    def interrupt(self) -> Self:
        self._post("interrupt")
        return self.wait()

    def command(self, name: str, text: str = "", wait: bool = True) -> Self:
        self._post("command", name=name, text=text)
        return self.wait() if wait else self

    def compact(self) -> Self:
        self._post("compact")
        return self.wait()

    def generate(self, prompt: str) -> Request:
        """A side request that carries the history. It takes the next reply in the queue, as a step does."""
        self._post("generate", prompt=prompt)
        return self.script.log[-1]

    def fork(self, before: str | None = None) -> "Session":
        fork = self.sibling((self._post("fork", before=before) if before else self._post("fork"))["id"])
        fork.script.cache.update(self.script.cache)
        return fork

    def undo(self, to: str | None = None) -> Self:
        """Stages an undo of the prompt `to`, by default the last, and of all after it."""
        self._post("revert/stage", messageID=to or self.last_prompt, files=False)
        return self

    def redo(self) -> Self:
        self._api("DELETE", f"session/{self.id}/revert")
        return self

    def switch_model(self, name: str) -> Self:
        self._post("model", model=reference(name))
        return self

    def switch_agent(self, agent: str) -> Self:
        self._post("agent", agent=agent)
        return self

    def delete(self) -> None:
        self._api("DELETE", f"session/{self.id}")

    def via(self, server: Server) -> "Session":
        """This session, through another OpenCode process."""
        return type(self)(server, self.model, self.project, self.id)

    # What the user does with Foldline

    def cli(self, *args: str, check: bool = True) -> subprocess.CompletedProcess[str]:
        return self.server.home.cli("--session", self.id, *args, cwd=self.project.path, check=check)

    def fold(self, topic: str | None = None) -> Self:
        return self._summarize(topic, "fold")

    def squash(self, first: str, last: str, topic: str | None = None) -> Self:
        return self._summarize(topic, "squash", first, last)

    def edit(self, block: str, summary: str) -> Self:
        editor = self.project.write(
            f"editor_{self.id}.py", f"import sys; open(sys.argv[1], 'wb').write({summary.encode()!r})"
        )
        command = f'"{sys.executable}" "{editor}"'
        self.server.home.cli("--session", self.id, "edit", block, cwd=self.project.path, env={"EDITOR": command})
        return self

    def status(self) -> Any:
        return json.loads(self.cli("status", "--json").stdout)

    # What the model saw

    @property
    def requests(self) -> list[Request]:
        """Steps and Foldline's requests, refused or not; no titles or native summaries."""
        return self._logged("step")

    @property
    def titles(self) -> list[Request]:
        return self._logged("title")

    @property
    def native_summaries(self) -> list[Request]:
        return self._logged("summary")

    @property
    def refused(self) -> list[Request]:
        return [request for request in self.script.log if request.refused]

    def asks(self, kind: str | None = None) -> list[Request]:
        """The requests that end with one of Foldline's."""
        return [request for request in self.requests if request.ask and kind in (None, request.ask.kind)]

    @property
    def rewrites(self) -> list[Request]:
        """The requests that do not extend the one before."""
        return [request for previous, request in pairwise(self.requests) if not request.extends(previous)]

    @property
    def gaps(self) -> list[float]:
        """Seconds from each answer that calls a tool to the next request."""
        return [after.arrived - before.answered for before, after in pairwise(self.requests) if before.called]

    @property
    def bill(self) -> float:
        return sum(request.cost for request in self.script.log)

    # What OpenCode holds

    def info(self) -> Any:
        return self._api("GET", f"session/{self.id}")

    def export(self) -> Any:
        return self._api("GET", f"experimental/session/{self.id}/export")

    def messages(self, kind: str | None = None) -> list[dict[str, Any]]:
        """The stored messages, or those of one type, oldest first."""
        return [message for message in self.export()["messages"] if kind in (None, message["type"])]

    def inbox(self) -> Any:
        return self._api("GET", f"session/{self.id}/inbox")

    def has_waiting(self, words: str) -> bool:
        """Whether input with these words has arrived, and is not yet delivered."""
        return any(words in item["payload"].get("text", "") for item in self.inbox())

    @property
    def last_reply(self) -> str:
        """The text of the newest response that has any content."""
        contents = [message["content"] for message in self.messages("assistant") if message["content"]]
        return "".join(part["text"] for content in contents[-1:] for part in content if part["type"] == "text")

    @property
    def notices(self) -> list[str]:
        """What plugins have put on OpenCode's screen, oldest first."""
        notes = [*self.messages("synthetic"), *(item["payload"] for item in self.inbox())]
        return [note["description"] for note in notes if note.get("description")]

    @property
    def outcomes(self) -> list[str]:
        """How each turn ended: succeeded, failed or interrupted."""
        return [message["outcome"] for message in self.messages("idle")]

    @property
    def errors(self) -> list[str]:
        return [message["error"]["message"] for message in self.messages("idle") if "error" in message]

    def _api(self, method: str, path: str, body: object = None) -> Any:
        return self.server.api(method, path, body, self.project)

    def _post(self, action: str, /, **body: object) -> Any:
        return self._api("POST", f"session/{self.id}/{action}", body)

    def sibling(self, session_id: str) -> Self:
        return type(self)(self.server, self.model, self.project, session_id)

    def _logged(self, kind: Kind) -> list[Request]:
        return [request for request in self.script.log if request.kind == kind]

    def _summarize(self, topic: str | None, *args: str) -> Self:
        if topic:
            self.script.topics.append(topic)
        self.cli(*args)
        return self.wait()
