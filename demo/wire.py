"""The framing that most providers' protocols share."""

import json
from collections.abc import Iterable
from typing import Any

from foldline.demo.loopback import Response

Json = dict[str, Any]


def event_stream(events: Iterable[Json], end: str = "") -> Response:
    """Server-sent events, each named after its type if it has one."""
    lines = (
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n" for event in events
    )
    return Response(200, "text/event-stream", "".join(lines) + end)


def blocks(content: str | list[Json] | None) -> list[Json]:
    """Content as a list, where a wire also takes a string."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []
