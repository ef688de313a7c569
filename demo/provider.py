"""The scripted model, on Anthropic's API: it meters and records each request, and answers from the session's script."""

import json
import threading
import time
from collections.abc import Iterable
from dataclasses import replace
from itertools import count
from typing import Any, ClassVar, Self

from foldline.demo import anthropic
from foldline.demo.catalog import Model
from foldline.demo.loopback import Incoming, Loopback, Response
from foldline.demo.prompt import Overflow, Refusal, Usage, check_legal
from foldline.demo.reply import Reply
from foldline.demo.request import Request
from foldline.demo.script import Script
from foldline.demo.wire import Json


class ScriptedModel:
    """Each session has a cache of its own, so that no test's figures depend on another's."""

    script_type: ClassVar[type[Script]] = Script
    server_type = Loopback

    def __init__(self, models: Iterable[Model], keep_bodies: bool = True) -> None:
        self.models = {model.name: model for model in models}
        self.keep_bodies = keep_bodies
        self.scripts: dict[str, Script] = {}
        self._lock = threading.Lock()
        self._call_numbers = count(1)
        self.server = self.server_type(self._respond)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """After a stop, it comes back on the same port with a cold cache."""
        self.server.start()

    def stop(self) -> None:
        self.server.stop()
        self.evict()

    def evict(self) -> None:
        for script in list(self.scripts.values()):
            script.cache.clear()

    def script(self, session: str, parent: str | None = None) -> Script:
        with self._lock:
            if session not in self.scripts:
                inherited = self.scripts.get(parent or "")
                self.scripts[session] = inherited.child() if inherited else self.script_type()
            return self.scripts[session]

    def providers(self) -> dict[str, Any]:
        """The `providers` of opencode.json."""
        providers: dict[str, Any] = {}
        for model in self.models.values():
            entry = providers.setdefault(model.provider, model.provider_listing(self.server.url))
            entry["models"][model.id] = model.listing()
        return providers

    def _respond(self, incoming: Incoming) -> Response:
        body = json.loads(incoming.body)
        name = f"{incoming.path.split('/')[1]}/{body['model']}"
        request = Request.of(incoming, self.models[name], anthropic.parse(body), anthropic.max_tokens(body))
        script = self._script_of(incoming)
        error = _admit(request, body, script.cache)
        script.log.append(request)
        if error:
            request.refused = error["error"]["message"]
            response = Response(400, "application/json", json.dumps(error))
        else:
            response = anthropic.stream(request, self._answer(script, request))
        self._finish(request)
        return response

    def _script_of(self, incoming: Incoming) -> Script:
        headers = incoming.headers
        return self.script(headers.get("x-opencode-session-id", ""), headers.get("x-opencode-parent-session-id"))

    def _answer(self, script: Script, request: Request) -> Reply:
        request.reply = self._reply(script, request)
        request.cost = _cost(request, request.reply)
        return request.reply

    def _finish(self, request: Request) -> None:
        if not self.keep_bodies:
            request.drop_body()
        request.answered = time.perf_counter()

    def _reply(self, script: Script, request: Request) -> Reply:
        reply = script.answer(request).within(request.max_tokens)
        if reply.before:
            reply.before()
        if reply.delay:
            time.sleep(reply.delay)
        calls = tuple(replace(call, id=call.id or f"call_{next(self._call_numbers)}") for call in reply.calls)
        return replace(reply, calls=calls)


def _admit(request: Request, body: Json, cache: set[int]) -> Json | None:
    """Checks and meters the request. Returns its error, if it gets one."""
    try:
        anthropic.check(request, body)
        check_legal(request.prompt)
        request.usage = anthropic.meter(request, body, cache)
    except Refusal as refusal:
        return anthropic.error(str(refusal))
    except Overflow as overflow:
        request.usage = Usage(overflow.tokens)
        return anthropic.too_long(request)
    return None


def _cost(request: Request, reply: Reply) -> float:
    if not (prices := request.model.prices):
        return 0
    return (
        request.cached * prices.read
        + request.written * (prices.write or prices.input)
        + request.usage.uncached * prices.input
        + reply.tokens * prices.output
    ) / 1e6
