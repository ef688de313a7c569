"""What 1.x tells its screen and does not store: toasts, errors outside a step, and signs of activity."""

import json
import threading
import time
from collections import defaultdict
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import Any

from foldline.demo.reply import PATIENCE


class Events:
    def __init__(self) -> None:
        self.toasts: dict[str, list[tuple[float, str]]] = defaultdict(list)  # by directory, with times in ms
        self.errors: dict[str, list[tuple[float, str]]] = defaultdict(list)  # by session
        self.active: dict[str, float] = defaultdict(float)  # each session's last event, by time.monotonic()
        self.echoes = 0  # of the harness's own event, which shows that all before it have arrived

    def follow(self, connection: HTTPConnection, headers: dict[str, str]) -> None:
        """Returns once it is subscribed, and reads on until the server ends."""
        connection.timeout = PATIENCE
        connection.request("GET", "/global/event", headers=headers)
        stream = connection.getresponse()
        stream.readline()
        threading.Thread(target=self._read, args=(connection, stream), daemon=True).start()

    def _read(self, connection: HTTPConnection, stream: HTTPResponse) -> None:
        with closing(connection), suppress(OSError, HTTPException):
            for line in stream:
                if line.startswith(b"data:") and line.endswith(b"\n"):
                    event = json.loads(line.removeprefix(b"data:"))
                    self._note(event.get("directory", ""), event["payload"])

    def _note(self, directory: str, event: dict[str, Any]) -> None:
        facts, now = event.get("properties", {}), time.time() * 1000
        if session := facts.get("sessionID"):
            self.active[session] = time.monotonic()
        match event["type"]:
            case "tui.toast.show":
                self.toasts[directory].append((now, facts["message"]))
            case "tui.prompt.append":
                self.echoes += 1
            case "session.error" if session and facts.get("error", {}).get("name") == "UnknownError":
                self.errors[session].append((now, facts["error"]["data"]["message"]))
