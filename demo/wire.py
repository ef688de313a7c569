"""What the module for each provider's protocol offers, and the framing that most of them share."""

import json
from collections.abc import Iterable
from typing import Any, Protocol

from foldline.demo.faults import Failure
from foldline.demo.loopback import Response
from foldline.demo.prompt import Prompt, Usage
from foldline.demo.reply import Reply
from foldline.demo.request import Request

Json = dict[str, Any]


class Wire(Protocol):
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


def event_stream(events: Iterable[Json], end: str = "") -> Response:
    """Server-sent events, each named after its type if it has one."""
    lines = (
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n" for event in events
    )
    return Response(200, "text/event-stream", "".join(lines) + end)


def blocks(content: str | list[Json] | None) -> list[Json]:
    """Content as a list, where a wire also takes a string."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []
