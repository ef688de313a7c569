"""One session on 1.x, driven as its terminal interface would."""

import mimetypes
import secrets
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from http.client import HTTPException
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from unittest import SkipTest

from foldline.demo.catalog import reference
from foldline.demo.server import ApiError, until
from tests.harness.opencode1 import messages
from tests.harness.request import Request
from tests.harness.session import Session

if TYPE_CHECKING:
    from tests.harness.opencode1.opencode import OpenCode1

Json = dict[str, Any]

# A plugin learns that a session is idle when the harness does, so it gets this long to wake the session again.
_QUIET_SECONDS = 0.15
# Input that is stored with `noReply` looks like a prompt whose turn is about to start, until this long has passed.
_START_SECONDS = 2
_RECENT_ROWS = 8


class Session1(Session):
    server: "OpenCode1"

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._chosen: Json = {}  # 1.x learns of another model or agent only from the next prompt
        self._queued: list[str] = []
        self._calls: list[threading.Thread] = []

    # What the user does in OpenCode

    def prompt(self, text: str, wait: bool = True, files: Iterable[Path] = ()) -> Self:
        turn = self._send(text, files)
        if wait:
            return self.wait()
        until(lambda: not turn.is_alive() or (self._stored(self.last_prompt) and self._busy), "the turn to start")
        return self

    def queue_prompt(self, text: str) -> Self:
        """1.x steers every prompt into the running turn, so the harness holds this one back."""
        earlier = list(self._calls)

        def deliver() -> None:
            for call in earlier:
                call.join()
            until(lambda: not self._busy, "the turn to end", self.server.timeout)
            if text in self._queued:
                self._queued.remove(text)
                self._send(text, ())

        self._queued.append(text)
        self._in_background(deliver)
        return self

    def wait(self) -> Self:
        deadline = time.monotonic() + self.server.timeout
        while self._calls:
            self._calls[0].join(deadline - time.monotonic())
            if self._calls.pop(0).is_alive():
                raise TimeoutError(f"Waited {self.server.timeout} s for the turn to end.")
        since = time.monotonic()
        until(lambda: self._settled(since), "the session to be idle", self.server.timeout)
        return self

    def interrupt(self) -> Self:
        self._queued.clear()
        self._post("abort")
        return self.wait()

    def command(self, name: str, text: str = "", wait: bool = True) -> Self:
        agent, model = self._choice()
        body = {"command": name, "arguments": text, "agent": agent, "model": "{providerID}/{modelID}".format(**model)}
        errors = self.server.events.errors[self.id]
        seen = len(errors)
        try:
            self._post("command", **body)
        except ApiError as error:
            # A plugin that answers a command itself has to throw, which is a 500. So is an unknown command.
            if error.status != 500 or name not in [command["name"] for command in self._api("GET", "command")]:
                del errors[seen:]
                raise
        return self.wait() if wait else self

    def compact(self) -> Self:
        self._post("summarize", **self._choice()[1])
        return self.wait()

    def generate(self, prompt: str) -> Request:
        raise SkipTest("1.x has no side requests")

    def fork(self, before: str | None = None) -> Self:
        fork = self.sibling(self._post("fork", **({"messageID": before} if before else {}))["id"])
        fork.script.cache.update(self.script.cache)
        info = self.info()
        fork._chosen = {key: info[key] for key in ("agent", "model")}
        return fork

    def undo(self, to: str | None = None) -> Self:
        self._post("revert", messageID=to or self.last_prompt)
        return self

    def redo(self) -> Self:
        self._post("unrevert")
        return self

    def switch_model(self, name: str) -> Self:
        self.server.require(name)
        self._chosen["model"] = reference(name)
        return self

    def switch_agent(self, agent: str) -> Self:
        self._chosen["agent"] = agent
        return self

    # What OpenCode holds

    def info(self) -> Any:
        info: Json = {"agent": "build", "model": reference(self.server.default_model)}
        info |= self._api("GET", f"session/{self.id}") | self._chosen
        return info | {"model": {key: info["model"][key] for key in ("providerID", "id")}}

    def export(self) -> Any:
        """In the form of `opencode export` on 1.x."""
        return {"info": self._api("GET", f"session/{self.id}"), "messages": self.rows()}

    def rows(self, limit: int | None = None) -> list[Json]:
        """The stored messages as 1.x has them, or the newest `limit`."""
        return list(self._api("GET", f"session/{self.id}/message" + (f"?limit={limit}" if limit else "")))

    def messages(self, kind: str | None = None) -> list[Json]:
        found = list(messages.convert(self.rows()))
        stored = {message["error"]["message"] for message in found if "error" in message}
        for at, text in self.server.events.errors[self.id]:
            if text not in stored:
                position = sum(message["time"]["created"] <= at for message in found)
                found.insert(position, messages.failure(f"error-{at}", at, text))
        return [message for message in found if kind in (None, message["type"])]

    def permissions(self) -> list[tuple[str, str]]:
        return [(asked["id"], *asked["patterns"]) for asked in self._api("GET", "permission")]

    def allow(self, permission: str) -> None:
        self.server.api("POST", f"permission/{permission}/reply", {"reply": "once"}, self.project)

    def inbox(self) -> Any:
        """1.x stores a steered prompt at once, so `messages` has it too."""
        steered = [messages.user(row) for row in self._unanswered()] if self._busy else []
        texts = [*(message["text"] for message in steered), *self._queued]
        return [{"payload": {"text": text}} for text in texts]

    @property
    def notices(self) -> list[str]:
        """A toast names no session, so it counts for each one that its project had by then."""
        self.server.catch_up(self.project)
        created = self.info()["time"]["created"]
        toasts = [toast for toast in self.server.events.toasts[str(self.project.path)] if toast[0] >= created]
        notes = [(note["time"]["created"], note.get("description")) for note in self.messages("synthetic")]
        # The bridge repeats a toast as a message once the session is idle.
        toasts = [(at, text) for at, text in toasts if not any(at <= then and text == note for then, note in notes)]
        return [text for _, text in sorted([*notes, *toasts], key=lambda notice: notice[0]) if text]

    def _send(self, text: str, files: Iterable[Path]) -> threading.Thread:
        agent, model = self._choice()
        self._chosen = {}
        self.last_prompt = f"msg_{(int(time.time() * 1000) << 12) % (1 << 48):012x}{secrets.token_hex(7)}"
        parts = [{"type": "text", "text": text}, *map(_attachment, files)]
        body = {"messageID": self.last_prompt, "agent": agent, "model": model, "parts": parts}

        def run() -> None:
            errors = self.server.events.errors[self.id]
            seen = len(errors)
            try:
                self._post("message", **body)  # answers when the turn ends
            except ApiError as error:
                self.server.catch_up(self.project)
                if len(errors) == seen:
                    errors.append((time.time() * 1000, str(error)))

        return self._in_background(run)

    def _in_background(self, work: Callable[[], None]) -> threading.Thread:
        def run() -> None:
            with suppress(OSError, HTTPException, ApiError):  # the test has ended the server
                work()

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        self._calls.append(thread)
        return thread

    def _choice(self) -> tuple[str, Json]:
        info = self.info()
        return info["agent"], {"providerID": info["model"]["providerID"], "modelID": info["model"]["id"]}

    def _stored(self, message_id: str) -> bool:
        return any(row["info"]["id"] == message_id and row["parts"] for row in self.rows(_RECENT_ROWS))

    @property
    def _busy(self) -> bool:
        return self.id in self._api("GET", "session/status")

    def _unanswered(self) -> list[Json]:
        newest = takewhile(lambda row: row["info"]["role"] == "user", reversed(self.rows(_RECENT_ROWS)))
        return [row for row in newest if messages.awaits_reply(row)][::-1]

    def _settled(self, since: float) -> bool:
        active = self.server.events.active
        last = active[self.id]
        quiet = time.monotonic() - max(last, since)
        idle = self.server.bridge_is_idle(self.id)
        if idle is False or (idle is None and self.server.has_plugins(self.project) and quiet < _QUIET_SECONDS):
            time.sleep(0.03)
            return False
        if self._busy:
            time.sleep(0.03)
            return False
        if time.monotonic() - last < _START_SECONDS and self._unanswered():
            return False
        self.server.catch_up(self.project)
        return active[self.id] == last and self.server.bridge_is_idle(self.id) is not False


def _attachment(path: Path) -> Json:
    mime = mimetypes.guess_type(path)[0] or ""
    is_media = mime.startswith("image/") or mime == "application/pdf"
    return {"type": "file", "url": path.as_uri(), "filename": path.name, "mime": mime if is_media else "text/plain"}
