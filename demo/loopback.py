"""A small, quick HTTP server on 127.0.0.1 that can stop and come back on the same port."""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from weakref import WeakSet

HOST = "127.0.0.1"


@dataclass(frozen=True)
class Incoming:
    path: str
    headers: dict[str, str]
    body: bytes
    arrived: float


@dataclass(frozen=True)
class Response:
    status: int
    content_type: str
    body: str | bytes

    @property
    def payload(self) -> bytes:
        return self.body.encode() if isinstance(self.body, str) else self.body


class _Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, owner: "Loopback") -> None:
        super().__init__((HOST, owner.port), owner.handler)
        self.owner = owner
        self.connections: WeakSet[socket.socket] = WeakSet()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        with suppress(ConnectionError):  # OpenCode hangs up when it is interrupted or killed
            super().handle()

    @property
    def _headers(self) -> dict[str, str]:
        return {name.lower(): value for name, value in self.headers.items()}

    def do_POST(self) -> None:
        arrived = time.perf_counter()
        length = int(self.headers["content-length"])
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionAbortedError
        response = self.server.owner.respond(Incoming(self.path, self._headers, body, arrived))
        payload = response.payload
        self.send_response_only(response.status)
        self.send_header("content-type", response.content_type)
        self.send_header("content-length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    def do_CONNECT(self) -> None:
        self.server.owner.blocked.append(self.path)
        self.send_error(403)

    def log_message(self, *_: object) -> None:
        """Keeps the terminal for the app."""


class Loopback:
    handler = Handler

    def __init__(self, respond: Callable[[Incoming], Response]) -> None:
        self.respond = respond
        self.blocked: list[str] = []  # the hosts that someone tried to reach through it
        self._server: _Server | None = None
        self.port = 0

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    @property
    def dead_end(self) -> dict[str, str]:
        """The variables that send a process's HTTPS traffic here, where it is refused."""
        return {"HTTPS_PROXY": self.url, "https_proxy": self.url}

    def start(self) -> None:
        self._server = _Server(self)
        self.port = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def stop(self) -> None:
        server, self._server = self._server, None
        if server:
            server.shutdown()
            server.server_close()
            for connection in list(server.connections):
                with suppress(OSError):  # already closed
                    connection.shutdown(socket.SHUT_RDWR)
