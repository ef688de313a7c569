"""What a request says, in terms that suit any provider, and the rules that every provider applies to it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, groupby
from typing import Literal

from foldline.demo import tokens

_FRAMING_TOKENS = 3
_ASK = re.compile(r'<foldline-request kind="(\w+)"(?: from="([^"]*)")?(?: to="([^"]*)")?[^>]*>')
_ASK_END = "</foldline-request>"


class Refusal(Exception):
    """The provider answers 400 with this message."""


class Overflow(Exception):
    """The prompt is larger than the model takes."""

    def __init__(self, tokens: int) -> None:
        self.tokens = tokens


@dataclass(frozen=True, slots=True)
class Part:
    """One content block. The text of a tool is its definition, of a call its arguments, of an image its data.

    A PDF is an image too, and a checkpoint is a summary that the provider made and encrypted.
    """

    role: str
    kind: Literal["tool", "text", "reasoning", "call", "result", "image", "checkpoint"]
    text: str
    id: str = ""  # a call's id, or the signature of reasoning
    name: str = ""
    images: tuple[str, ...] = ()  # inside a result
    marked: bool = field(default=False, compare=False)  # moving a cache marker changes no content

    @property
    def tokens(self) -> int:
        text = 0 if self.kind == "image" else tokens.count(self.text)
        return _FRAMING_TOKENS + text + sum(map(tokens.count_attachment, self.attachments))

    @property
    def attachments(self) -> tuple[str, ...]:
        return (self.text,) if self.kind == "image" else self.images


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
    compacts: bool = False  # asks the provider for a checkpoint

    @property
    def preamble(self) -> int:
        """How many parts come before the messages."""
        return len(self.tools) + len(self.system)

    @cached_property
    def parts(self) -> list[Part]:
        return [*self.tools, *self.system, *(part for message in self.messages for part in message.parts)]

    @cached_property
    def _tag(self) -> tuple[int, re.Match[str]] | None:
        """The last tag after the newest assistant message, and the index of its part."""
        for index in reversed(range(self.preamble, len(self.parts))):
            part = self.parts[index]
            if part.role == "assistant":
                break
            if part.kind in ("text", "result") and (tags := list(_ASK.finditer(part.text))):
                return index, tags[-1]
        return None

    @property
    def ask(self) -> Ask | None:
        return Ask(*self._tag[1].groups()) if self._tag else None

    @property
    def ask_text(self) -> str:
        """The tag and its body."""
        if not self._tag:
            return ""
        tag = self._tag[1]
        body, end, _ = tag.string[tag.start() :].partition(_ASK_END)
        return body + end

    @property
    def lasting(self) -> int:
        """How many pieces the next request should repeat: all before a request of Foldline's."""
        if not self._tag:
            return len(self.parts)
        index, tag = self._tag
        return index + (bool(self.parts[index].text[: tag.start()].strip()) or self.parts[index].kind == "result")

    @cached_property
    def pieces(self) -> list[Part]:
        """The parts, with a request of Foldline's cut off from the text that it was appended to."""
        if not self._tag or self._tag[0] == self.lasting:
            return self.parts
        index, tag = self._tag
        part = self.parts[index]
        lead = replace(part, text=part.text[: tag.start()], marked=False)
        ask = Part(part.role, "text", part.text[tag.start() :], marked=part.marked)
        return [*self.parts[:index], lead, ask, *self.parts[index + 1 :]]

    @cached_property
    def digests(self) -> list[int]:
        return digests(self.pieces)


@dataclass(frozen=True)
class Usage:
    tokens: int = 0  # the whole prompt, cached or not
    cached: int = 0
    written: int = 0
    cleared: int = 0  # results cleared on the server
    cleared_tokens: int = 0
    dropped_thinking: int = 0
    truncated: int = 0  # tokens that the server dropped without saying so

    @property
    def uncached(self) -> int:
        """The tokens that were neither read from the cache nor written to it."""
        return self.tokens - self.cached - self.written


def result(call_id: str, content: Sequence[Part]) -> Part:
    text = "\n".join(part.text for part in content if part.kind == "text")
    images = tuple(part.text for part in content if part.kind == "image")
    return Part("tool", "result", text, call_id, images=images, marked=any(part.marked for part in content))


def split_results(role: str, parts: Sequence[Part]) -> list[Message]:
    """On some wires results travel inside a user message. Here each is a message of its own."""
    messages = []
    for inner, run in groupby(parts, lambda part: part.role):
        group = tuple(run)
        messages += [Message(inner, (part,)) for part in group] if inner == "tool" else [Message(inner, group)]
    return messages or [Message(role, ())]


def digests(parts: Iterable[Part]) -> list[int]:
    """Item n identifies the first n parts.

    White space at the end of a part is left out, since it cannot be told from the gap before an appended request.
    """
    keys = ((part.role, part.kind, part.text.rstrip(), part.id, part.name, part.images) for part in parts)
    return list(accumulate(map(hash, keys), lambda before, key: hash((before, key)), initial=0))


def totals(parts: Iterable[Part]) -> list[int]:
    """Item n is the size of the first n parts."""
    return list(accumulate((part.tokens for part in parts), initial=0))


def check_legal(prompt: Prompt) -> None:
    messages = prompt.messages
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
    if messages[-1].role == "assistant" and not prompt.compacts:
        raise Refusal("This model does not support assistant prefill. The conversation must end with a user message.")
