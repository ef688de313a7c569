"""Anthropic's Messages API in full: the demo's part of it, with signed thinking and streams that break."""

from collections.abc import Sequence

from foldline.demo import anthropic
from foldline.demo.anthropic import (
    CLEARING_BETA,
    CLEARING_EDIT,
    NO_CLEARING,
    error,
    max_tokens,
    parse,
    stop_reason,
    too_long,
    unmarked,
)
from foldline.demo.loopback import Response
from foldline.demo.prompt import Part, Refusal, Usage, digests
from foldline.demo.reply import Reply
from foldline.demo.request import Request
from foldline.demo.wire import Json, event_stream
from tests.harness import signing
from tests.harness.faults import Failure

__all__ = [
    "CLEARING_BETA",
    "CLEARING_EDIT",
    "NO_CLEARING",
    "broken_stream",
    "check",
    "error",
    "max_tokens",
    "meter",
    "meter_claude",
    "parse",
    "stop_reason",
    "stream",
    "too_long",
    "unmarked",
]


def check(request: Request, body: Json) -> None:
    anthropic.check(request, body)
    for index, message in enumerate(request.messages):
        for part in message.parts:
            if part.kind == "reasoning" and (fault := signing.thinking_fault(request.model, part, message)):
                raise Refusal(f"messages.{index}: {fault}")


def meter(request: Request, body: Json, cache: set[int]) -> Usage:
    return meter_claude(request, body, anthropic.betas_of(request), cache)


def meter_claude(request: Request, fields: Json, betas: Sequence[str], cache: set[int]) -> Usage:
    kept = _drop_unbound_thinking(request) if request.model.binds_thinking else request.prompt.pieces
    return anthropic.meter_parts(request, kept, fields, betas, cache)


def _drop_unbound_thinking(request: Request) -> list[Part]:
    prompt = request.prompt
    history = prompt.pieces[prompt.preamble :]
    bound = (
        part
        for part, before in zip(history, digests(history), strict=False)
        if part.kind != "reasoning" or signing.follows(request.model, part, before)
    )
    return [*prompt.tools, *prompt.system, *bound]


def stream(request: Request, reply: Reply) -> Response:
    if not reply.reasoning:
        return anthropic.stream(request, reply)
    deltas = [
        {"type": "thinking_delta", "thinking": reply.reasoning},
        {"type": "signature_delta", "signature": signing.sign_thinking(request, reply)},
    ]
    return anthropic.stream(request, reply, [({"type": "thinking", "thinking": ""}, deltas)])


def broken_stream(failure: Failure) -> Response:
    return event_stream([{"type": "error", "error": {"type": "invalid_request_error", **failure.error}}])
