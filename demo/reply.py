"""What the scripted model can be told to answer."""

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

from foldline.demo import tokens

PATIENCE = 120  # seconds, for anything that the harness waits for


@dataclass(frozen=True)
class Call:
    name: str
    input: dict[str, Any] = field(default_factory=dict)
    id: str = ""  # a new one unless given


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple[Call, ...] = ()
    reasoning: str = ""
    cut_off: bool = False  # finishes with `length`
    delay: float = 0
    before: Callable[[], object] | None = None  # runs while OpenCode waits for this reply

    @property
    def tokens(self) -> int:
        return sum(map(tokens.count, (self.text, self.reasoning, *(json.dumps(call.input) for call in self.calls))))

    def within(self, max_tokens: int | None) -> Self:
        if self.calls or not max_tokens or tokens.count(self.text) <= max_tokens:
            return self
        return replace(self, text=self.text[: len(self.text) * max_tokens // tokens.count(self.text)], cut_off=True)


def call(name: str, /, **arguments: object) -> Reply:
    """A step with one tool call."""
    return Reply(calls=(Call(name, arguments),))


class Gate:
    """Holds a step: give it as a reply's `before`. `with gate:` waits for that step, and lets it go on leaving."""

    def __init__(self) -> None:
        self._reached = threading.Event()
        self._opened = threading.Event()

    def __call__(self) -> None:
        self._reached.set()
        self._opened.wait(PATIENCE)

    def __enter__(self) -> None:
        if not self._reached.wait(PATIENCE):
            raise TimeoutError("The model was never asked for the gated reply.")

    def __exit__(self, *_: object) -> None:
        self._opened.set()
