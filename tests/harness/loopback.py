"""The scripted model's server, with WebSockets."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from foldline.demo import loopback
from foldline.demo.loopback import Incoming, Response
from tests.harness import websocket
from tests.harness.faults import Failure


@dataclass(frozen=True)
class SocketMessage(Incoming):
    memory: dict[str, Any]  # lasts as long as the connection


def events_of(response: Response) -> Iterator[dict[str, Any]]:
    """A response as a WebSocket carries it: the events of its stream, or else one error."""
    text = response.payload.decode()
    if response.status == 200:
        yield from (json.loads(line.removeprefix("data:")) for line in text.split("\n") if line.startswith("data:"))
    else:
        yield {"type": "error", "status": response.status, "error": Failure(text).error}


class _Handler(loopback.Handler):
    def do_GET(self) -> None:
        if self._headers.get("upgrade", "").lower() != "websocket":
            self.send_error(404)
            return
        memory: dict[str, Any] = {}

        def answer(message: str) -> Iterator[str]:
            incoming = SocketMessage(self.path, self._headers, message.encode(), time.perf_counter(), memory)
            return map(json.dumps, events_of(self.server.owner.respond(incoming)))

        self.close_connection = True
        websocket.serve(self.connection, self.path, self._headers, answer)


class Loopback(loopback.Loopback):
    handler = _Handler
