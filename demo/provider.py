"""The scripted model: it meters and records each request, and answers from the session's script."""

import json
import re
import threading
import time
from array import array
from collections.abc import Iterable
from dataclasses import replace
from itertools import count
from typing import Any, Self
from urllib.parse import unquote

from foldline.demo import anthropic, converse, gemini, openai, responses
from foldline.demo.catalog import MODELS, NAME_HEADER, Api, Model
from foldline.demo.faults import Failure
from foldline.demo.loopback import Incoming, Loopback, Response
from foldline.demo.prompt import Overflow, Refusal, Usage, check_legal
from foldline.demo.reply import Reply
from foldline.demo.request import Request
from foldline.demo.script import Script
from foldline.demo.wire import Json, Wire

# How each API's paths end. Where the path names the model, the body does not.
_ROUTES: tuple[tuple[str, Api, Wire], ...] = (
    (r"/chat/completions", "openai", openai),
    (r"/messages|/(?P<model>[^/]+):streamRawPredict", "anthropic", anthropic),
    (r"/responses", "responses", responses),
    (r"/(?P<model>[^/]+):streamGenerateContent", "gemini", gemini),
    (r"/(?P<model>[^/]+)/converse-stream", "converse", converse),
)
_THOUGHT = "The next step needs a tool."


class ScriptedModel:
    """Each session has a cache of its own, so that no test's figures depend on another's."""

    request_type = Request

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
                self.scripts[session] = self.scripts[parent].child() if parent in self.scripts else Script()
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
            entry = providers.setdefault(model.provider, model.provider_listing(self.server.url))
            entry["models"][model.id] = model.listing()
        return providers

    def _respond(self, incoming: Incoming) -> Response:
        sent = json.loads(incoming.body)
        if not (route := self._route(incoming, sent)):
            return Response(404, "text/plain", f"The scripted model has no API at {incoming.path}.")
        wire, model = route
        if (body := responses.resume(sent, incoming.memory)) is None:
            return Response(400, "application/json", json.dumps(responses.not_found(sent)))
        request = self._request(incoming, model, wire, body)
        script = self.script(request.session, incoming.headers.get("x-opencode-parent-session-id"))
        if request.kind != "title":
            request.faults = script.take_faults()
        if failure := request.faults.failure or _admit(wire, request, body, script.cache):
            request.refused = failure.error["message"] or f"{failure.status} with no message"
            request.ground = request.ground or "fault"
        script.log.append(request)
        response = _refuse(wire, failure) if failure else self._answer(wire, script, request)
        if incoming.memory is not None:
            responses.remember(body, response, incoming.memory)
        if not self.keep_bodies:
            request.drop_body()
        request.answered = time.perf_counter()
        return response

    def _route(self, incoming: Incoming, body: Json) -> tuple[Wire, Model] | None:
        path = incoming.path.partition("?")[0]
        for ending, api, wire in _ROUTES:
            if found := re.search(f"(?:{ending})$", path):
                model_id = unquote(found.groupdict().get("model") or body["model"])
                name = incoming.headers.get(NAME_HEADER, f"{path.split('/')[1]}/{model_id}")
                return wire, self.models.get(name, Model(name, api=api))  # OpenCode picks its own model for titles
        return None

    def _answer(self, wire: Wire, script: Script, request: Request) -> Response:
        request.reply = self._reply(script, request)
        request.called = bool(request.reply.calls)
        request.cost = _cost(request, request.reply)
        return wire.stream(request, request.reply)

    def _reply(self, script: Script, request: Request) -> Reply:
        reply = script.answer(request).within(request.max_tokens)
        if reply.calls and request.model.always_reasons:
            reply = replace(reply, reasoning=reply.reasoning or _THOUGHT)
        if reply.before:
            reply.before()
        if reply.delay:
            time.sleep(reply.delay)
        calls = tuple(replace(call, id=call.id or f"call_{next(self._call_numbers)}") for call in reply.calls)
        return replace(reply, calls=calls)

    def _request(self, incoming: Incoming, model: Model, wire: Wire, body: Json) -> Request:
        prompt = wire.parse(body)
        return self.request_type(
            session=incoming.headers.get("x-opencode-session-id", ""),
            model=model,
            kind=self.request_type.kind_of(prompt),
            ask=prompt.ask,
            raw=incoming.body,
            headers=incoming.headers,
            prompt=prompt,
            digests=array("q", prompt.digests),
            lasting=prompt.lasting,
            arrived=incoming.arrived,
            max_tokens=wire.max_tokens(body),
            websocket=incoming.memory is not None,
            continued=bool(body.get("previous_response_id")),
        )


def _admit(wire: Wire, request: Request, body: Json, cache: set[int]) -> Failure | None:
    """Checks and meters the request. Returns its refusal, if it gets one."""
    faults = request.faults
    try:
        wire.check(request, body)
        check_legal(request.prompt)
        if faults.max_images is not None and request.images > faults.max_images:
            message = f"Too many images in request: {request.images}, maximum allowed: {faults.max_images}."
            return Failure(json.dumps(wire.error(message)))
        request.usage = wire.meter(request, body, cache)
    except Refusal as refusal:
        request.ground = "rule"
        return Failure(json.dumps(wire.error(str(refusal))))
    except Overflow as overflow:
        request.usage, request.ground = Usage(overflow.tokens), "size"
        return faults.overflow or Failure(json.dumps(wire.too_long(request)))
    if (kept := faults.truncates_at) and request.tokens > kept:
        request.usage = Usage(kept, written=kept, truncated=request.tokens - kept)  # its start moved, so none is cached
    return None


def _refuse(wire: Wire, failure: Failure) -> Response:
    if failure.delivery == "stream":
        return wire.broken_stream(failure)
    return Response(failure.status, "application/json", failure.body)


def _cost(request: Request, reply: Reply) -> float:
    if not (prices := request.model.prices):
        return 0
    return (
        request.cached * prices.read
        + request.written * (prices.write or prices.input)
        + request.usage.uncached * prices.input
        + reply.tokens * prices.output
    ) / 1e6
