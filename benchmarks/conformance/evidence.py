"""How what Foldline did shows in the requests."""

from collections.abc import Iterable

from tests.harness.request import Request

STUB = "[Output pruned to save context.]"


def pruned(requests: Iterable[Request]) -> bool:
    """With stubs, or by the server."""
    return any(STUB in request.outputs or request.usage.cleared for request in requests if not request.refused)


def has(request: Request, *phrases: str) -> bool:
    return all(words in request.system or words in request.text for words in phrases)


def asks(requests: Iterable[Request], kind: str = "fold") -> list[Request]:
    return [request for request in requests if request.ask and request.ask.kind == kind]
