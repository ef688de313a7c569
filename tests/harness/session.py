"""One session on OpenCode 2, with all that a user can do to it and all that a test asks about it."""

import sys
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, Self, cast

from foldline.core.errors import FoldlineError
from foldline.demo import session
from foldline.demo.catalog import reference
from foldline.demo.request import Kind
from foldline.demo.script import Handler, Step
from foldline.demo.server import Server
from tests.harness.faults import Failure, Faults
from tests.harness.request import Request
from tests.harness.script import Script


class Session(session.Session):
    script: Script

    def delegate(
        self, steps: Iterable[Step], agent: str = "explore", faults: Faults | None = None, **handlers: Handler
    ) -> Self:
        return self._delegate(Script(deque(steps), handlers, faults=faults or Faults()), agent)

    @property
    def requests(self) -> Sequence[Request]:
        return self._logged("step")

    def _logged(self, kind: Kind) -> Sequence[Request]:
        return cast(Sequence[Request], super()._logged(kind))

    def inject(self, faults: Faults, subagents: bool = False) -> Self:
        """Replaces this session's faults, and if asked those of the subagents that it starts from now on."""
        self.script.faults = faults
        self.script.subagent_faults = faults if subagents else None
        return self

    def fail(self, failure: Failure, times: int | None = 1) -> Self:
        """Fails the next requests whatever their size: all of them, if `times` is None."""
        self.script.faults = replace(self.script.faults, failure=failure, times=times)
        return self

    def evict_cache(self) -> Self:
        self.script.cache.clear()
        return self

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
        return cast(Request, self.script.log[-1])

    def fork(self, before: str | None = None) -> Self:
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

    def via(self, server: Server) -> Self:
        """This session, through another OpenCode process."""
        return type(self)(server, self.model, self.project, self.id)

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

    @property
    def titles(self) -> Sequence[Request]:
        return self._logged("title")

    @property
    def native_summaries(self) -> Sequence[Request]:
        return self._logged("summary")

    @property
    def rewrites(self) -> list[Request]:
        """The requests that do not extend the one before."""
        return [request for previous, request in pairwise(self.requests) if not request.extends(previous)]

    @property
    def gaps(self) -> list[float]:
        """Seconds from each answer that calls a tool to the next request."""
        return [after.arrived - before.answered for before, after in pairwise(self.requests) if before.called]

    def info(self) -> Any:
        return self._api("GET", f"session/{self.id}")

    def permissions(self) -> list[tuple[str, str]]:
        """What the session waits for the user to allow: each request's id, and its tool."""
        return [(asked["id"], asked["action"]) for asked in self.server.api("GET", f"session/{self.id}/permission")]

    def allow(self, permission: str) -> None:
        self._post(f"permission/{permission}/reply", decision="once")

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

    def _summarize(self, topic: str | None, *args: str) -> Self:
        if topic:
            self.script.topics.append(topic)
        self.cli(*args)
        return self.wait()
