"""What a request says, in terms that suit any provider, and the rules that every provider applies to it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Literal

from foldline.demo import tokens

_FRAMING_TOKENS = 3
_ASK = re.compile(r'<foldline-request kind="(\w+)"(?: from="([^"]*)")?(?: to="([^"]*)")?>')


class Refusal(Exception):
    """The provider answers 400 with this message."""


@dataclass(frozen=True, slots=True)
class Part:
    """One content block. The text of a tool is its definition, of a call its arguments, of an image its data."""

    role: str
    kind: Literal["tool", "text", "reasoning", "call", "result", "image"]
    text: str
    id: str = ""  # a call's id, or the signature of reasoning
    name: str = ""
    images: tuple[str, ...] = ()  # inside a result
    marked: bool = field(default=False, compare=False)  # moving a cache marker changes no content

    @property
    def tokens(self) -> int:
        content = tokens.IMAGE_TOKENS if self.kind == "image" else tokens.count(self.text)
        return _FRAMING_TOKENS + content + tokens.IMAGE_TOKENS * len(self.images)


@dataclass(frozen=True, slots=True)
class Message:
    """`role` is system, user, assistant, or tool for one result."""

    role: str
    parts: tuple[Part, ...]

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts if part.kind in ("text", "result"))

    @property
    def calls(self) -> list[Part]:
        return [part for part in self.parts if part.kind == "call"]


@dataclass(frozen=True)
class Ask:
    """Foldline's request to the model."""

    kind: str
    first: str | None = None
    last: str | None = None


@dataclass(frozen=True)
class Prompt:
    tools: tuple[Part, ...] = ()
    system: tuple[Part, ...] = ()
    messages: tuple[Message, ...] = ()

    @property
    def preamble(self) -> int:
        """How many parts come before the messages."""
        return len(self.tools) + len(self.system)

    @cached_property
    def parts(self) -> list[Part]:
        return [*self.tools, *self.system, *(part for message in self.messages for part in message.parts)]

    @cached_property
    def digests(self) -> list[int]:
        return digests(self.parts)

    @property
    def ask(self) -> Ask | None:
        last = self.messages[-1] if self.messages else None
        found = _ASK.match(last.text) if last and last.role == "user" else None
        return Ask(*found.groups()) if found else None

    @property
    def lasting(self) -> int:
        """How many parts the next request should repeat: all but a request of Foldline's."""
        return len(self.parts) - (len(self.messages[-1].parts) if self.ask else 0)


@dataclass(frozen=True)
class Usage:
    tokens: int = 0  # the whole prompt, cached or not
    cached: int = 0
    written: int = 0
    cleared: int = 0  # results cleared on the server
    cleared_tokens: int = 0
    dropped_thinking: int = 0


def digests(parts: Iterable[Part]) -> list[int]:
    """Item n identifies the first n parts."""
    return list(accumulate(parts, lambda before, part: hash((before, part)), initial=0))


def totals(parts: Iterable[Part]) -> list[int]:
    """Item n is the size of the first n parts."""
    return list(accumulate((part.tokens for part in parts), initial=0))


def check_legal(messages: Sequence[Message]) -> None:
    if not messages:
        raise Refusal("messages: at least one message is required")
    unanswered: list[str] = []
    for index, message in enumerate(messages):
        if message.role == "tool":
            if (call := message.parts[0].id) not in unanswered:
                raise Refusal(f"messages.{index}: the tool result {call} answers no call in the previous message")
            unanswered.remove(call)
        elif unanswered:
            break
        elif not any(part.kind != "text" or part.text.strip() for part in message.parts):
            raise Refusal(f"messages.{index}: all messages must have non-empty content")
        else:
            unanswered = [call.id for call in message.calls]
    if unanswered:
        raise Refusal(f"tool calls must be followed by their results; these have none: {', '.join(unanswered)}")
    if messages[-1].role == "assistant":
        raise Refusal("This model does not support assistant prefill. The conversation must end with a user message.")
