"""The server's side of a WebSocket. It needs wsproto, which only the `dev` and `bench` extras install."""

import socket
from collections.abc import Callable, Iterable

from wsproto import ConnectionType, WSConnection
from wsproto.events import AcceptConnection, CloseConnection, Ping, Request, TextMessage

_READ_BYTES = 1 << 16


def serve(
    connection: socket.socket, path: str, headers: dict[str, str], answer: Callable[[str], Iterable[str]]
) -> None:
    """Accepts the upgrade, then answers each message until the client leaves."""
    protocol = WSConnection(ConnectionType.SERVER)
    protocol.initiate_upgrade_connection([(name.encode(), value.encode()) for name, value in headers.items()], path)
    fragments: list[str] = []
    while True:
        for event in protocol.events():
            match event:
                case Request():
                    connection.sendall(protocol.send(AcceptConnection()))
                case Ping():
                    connection.sendall(protocol.send(event.response()))
                case CloseConnection():
                    connection.sendall(protocol.send(event.response()))
                    return
                case TextMessage():
                    fragments.append(event.data)
                    if event.message_finished:
                        replies = answer("".join(fragments))
                        connection.sendall(b"".join(protocol.send(TextMessage(reply)) for reply in replies))
                        fragments.clear()
        if not (received := connection.recv(_READ_BYTES)):
            return
        protocol.receive_data(received)
