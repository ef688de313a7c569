"""The scripted model: it meters and records each request, and answers from the session's script."""

import json
import threading
import time
from array import array
from collections.abc import Iterable
from dataclasses import replace
from itertools import count
from typing import Any, Protocol, Self

from foldline.demo import anthropic, openai
from foldline.demo.catalog import MODELS, Model
from foldline.demo.loopback import Incoming, Loopback, Response
from foldline.demo.prompt import Prompt, Refusal, Usage, check_legal
from foldline.demo.reply import Reply
from foldline.demo.request import Request, kind_of
from foldline.demo.script import Script

_PACKAGES = {"openai": "aisdk:@ai-sdk/openai-compatible", "anthropic": "aisdk:@ai-sdk/anthropic"}


class Api(Protocol):
    def parse(self, body: dict[str, Any]) -> Prompt: ...
    def meter(self, request: Request, body: dict[str, Any], cache: set[int]) -> Usage: ...
    def error(self, message: str) -> dict[str, Any]: ...
    def stream(self, request: Request, reply: Reply) -> str: ...


class ScriptedModel:
    """Each session has a cache of its own, so that no test's figures depend on another's."""

    def __init__(self, models: Iterable[Model] = MODELS, keep_bodies: bool = True) -> None:
        self.models = {model.name: model for model in models}
        self.keep_bodies = keep_bodies
        self.scripts: dict[str, Script] = {}
        self._lock = threading.Lock()
        self._call_numbers = count(1)
        self.server = Loopback(self._respond)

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

    def restart(self) -> None:
        self.stop()
        self.start()

    def evict(self) -> None:
        for script in list(self.scripts.values()):
            script.cache.clear()

    def script(self, session: str, parent: str | None = None) -> Script:
        with self._lock:
            if session not in self.scripts:
                waiting = self.scripts[parent].subagents if parent in self.scripts else None
                self.scripts[session] = waiting.popleft() if waiting else Script()
            return self.scripts[session]

    @property
    def log(self) -> list[Request]:
        """Every request of every session, in order of arrival."""
        requests = (request for script in list(self.scripts.values()) for request in script.log)
        return sorted(requests, key=lambda request: request.arrived)

    @property
    def bill(self) -> float:
        return sum(request.cost for request in self.log)

    def providers(self) -> dict[str, Any]:
        """The `providers` of opencode.json."""
        providers: dict[str, Any] = {}
        for model in self.models.values():
            settings = {"baseURL": f"{self.server.url}/{model.provider}/v1", "apiKey": "scripted-key"}
            entry = {"package": _PACKAGES[model.api], "settings": settings, "models": {}}
            providers.setdefault(model.provider, entry)["models"][model.id] = model.listing()
        return providers

    def _respond(self, incoming: Incoming) -> Response:
        api: Api = anthropic if "/v1/messages" in incoming.path else openai
        body = json.loads(incoming.body)
        request = self._request(incoming, body["model"], api.parse(body))
        script = self.script(request.session, incoming.headers.get("x-opencode-parent-session-id"))
        try:
            check_legal(request.messages)
            request.usage = api.meter(request, body, script.cache)
        except Refusal as refusal:
            request.refused = str(refusal)
        script.log.append(request)
        if request.refused:
            response = Response(400, "application/json", json.dumps(api.error(request.refused)))
        else:
            request.reply = self._reply(script, request, body.get("max_completion_tokens") or body.get("max_tokens"))
            request.called = bool(request.reply.calls)
            request.cost = _cost(request, request.reply)
            response = Response(200, "text/event-stream", api.stream(request, request.reply))
        if not self.keep_bodies:
            request.drop_body()
        request.answered = time.perf_counter()
        return response

    def _request(self, incoming: Incoming, model_id: str, prompt: Prompt) -> Request:
        name = f"{incoming.path.split('/')[1]}/{model_id}"
        return Request(
            session=incoming.headers.get("x-opencode-session-id", ""),
            model=self.models.get(name, Model(name)),  # OpenCode picks a small model of its own for titles
            kind=kind_of(prompt),
            ask=prompt.ask,
            raw=incoming.body,
            headers=incoming.headers,
            prompt=prompt,
            digests=array("q", prompt.digests),
            lasting=prompt.lasting,
            arrived=incoming.arrived,
        )

    def _reply(self, script: Script, request: Request, max_tokens: int | None) -> Reply:
        reply = script.answer(request).within(max_tokens)
        if reply.before:
            reply.before()
        if reply.delay:
            time.sleep(reply.delay)
        calls = tuple(replace(call, id=call.id or f"call_{next(self._call_numbers)}") for call in reply.calls)
        return replace(reply, calls=calls)


def _cost(request: Request, reply: Reply) -> float:
    if not (prices := request.model.prices):
        return 0
    return (
        request.cached * prices.read
        + request.written * (prices.write or prices.input)
        + (request.tokens - request.cached - request.written) * prices.input
        + reply.tokens * prices.output
    ) / 1e6
