"""The scripted model on every wire, with faults."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Protocol, cast
from urllib.parse import unquote

from foldline.demo import provider
from foldline.demo import request as demo_request
from foldline.demo import script as demo_script
from foldline.demo.catalog import NAME_HEADER, Api, Model
from foldline.demo.loopback import Incoming, Response
from foldline.demo.prompt import Overflow, Prompt, Refusal, Usage, check_legal
from foldline.demo.reply import Reply
from foldline.demo.wire import Json
from tests.harness import anthropic, converse, gemini, openai, responses
from tests.harness.catalog import MODELS
from tests.harness.faults import Failure
from tests.harness.loopback import Loopback, SocketMessage
from tests.harness.request import Request
from tests.harness.script import Script


class Wire(Protocol):
    """What the module for each provider's protocol offers."""

    def parse(self, body: Json) -> Prompt: ...

    def max_tokens(self, body: Json) -> int | None: ...

    def check(self, request: Request, body: Json) -> None:
        """Raises `Refusal` if the request breaks a rule of this wire's own."""

    def meter(self, request: Request, body: Json, cache: set[int]) -> Usage:
        """Raises `Overflow` if the request is too large."""

    def error(self, message: str) -> Json: ...

    def too_long(self, request: Request) -> Json: ...

    def stream(self, request: Request, reply: Reply) -> Response: ...

    def broken_stream(self, failure: Failure) -> Response: ...


# How each API's paths end. Where the path names the model, the body does not.
_ROUTES: tuple[tuple[str, Api, Wire], ...] = (
    (r"/chat/completions", "openai", openai),
    (r"/messages|/(?P<model>[^/]+):streamRawPredict", "anthropic", anthropic),
    (r"/responses", "responses", responses),
    (r"/(?P<model>[^/]+):streamGenerateContent", "gemini", gemini),
    (r"/(?P<model>[^/]+)/converse-stream", "converse", converse),
)
_THOUGHT = "The next step needs a tool."


class ScriptedModel(provider.ScriptedModel):
    request_type = Request
    script_type = Script
    server_type = Loopback

    def __init__(self, models: Iterable[Model] = MODELS, keep_bodies: bool = True) -> None:
        super().__init__(models, keep_bodies)

    def restart(self) -> None:
        self.stop()
        self.start()

    @property
    def log(self) -> list[demo_request.Request]:
        """Every request of every session, in order of arrival."""
        requests = (request for script in list(self.scripts.values()) for request in script.log)
        return sorted(requests, key=lambda request: request.arrived)

    @property
    def bill(self) -> float:
        return sum(request.cost for request in self.log)

    def _respond(self, incoming: Incoming) -> Response:
        sent = json.loads(incoming.body)
        if not (route := self._route(incoming, sent)):
            return Response(404, "text/plain", f"The scripted model has no API at {incoming.path}.")
        wire, model = route
        memory = incoming.memory if isinstance(incoming, SocketMessage) else None
        if (body := responses.resume(sent, memory)) is None:
            return Response(400, "application/json", json.dumps(responses.not_found(sent)))
        request = self.request_type.of(incoming, model, wire.parse(body), wire.max_tokens(body))
        request.websocket, request.continued = memory is not None, bool(body.get("previous_response_id"))
        script = cast(Script, self._script_of(incoming))
        if request.kind != "title":
            request.faults = script.take_faults()
        if failure := request.faults.failure or _admit(wire, request, body, script.cache):
            request.refused = failure.error["message"] or f"{failure.status} with no message"
            request.ground = request.ground or "fault"
        script.log.append(request)
        if failure:
            response = _refuse(wire, failure)
        else:
            reply = self._answer(script, request)
            request.called = bool(reply.calls)
            response = wire.stream(request, reply)
        if memory is not None:
            responses.remember(body, response, memory)
        self._finish(request)
        return response

    def _route(self, incoming: Incoming, body: Json) -> tuple[Wire, Model] | None:
        path = incoming.path.partition("?")[0]
        for ending, api, wire in _ROUTES:
            if found := re.search(f"(?:{ending})$", path):
                model_id = unquote(found.groupdict().get("model") or body["model"])
                name = incoming.headers.get(NAME_HEADER, f"{path.split('/')[1]}/{model_id}")
                return wire, self.models.get(name, Model(name, api=api))  # OpenCode picks its own model for titles
        return None

    def _reply(self, script: demo_script.Script, request: demo_request.Request) -> Reply:
        reply = super()._reply(script, request)
        if reply.calls and request.model.always_reasons:
            return replace(reply, reasoning=reply.reasoning or _THOUGHT)
        return reply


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
