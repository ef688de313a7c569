"""The record of one request to the scripted model."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

from foldline.demo.catalog import Model
from foldline.demo.loopback import Incoming
from foldline.demo.prompt import Ask, Message, Prompt, Usage
from foldline.demo.reply import Reply

# How OpenCode's requests for a summary open. A checkpoint may quote them, if its model echoed one.
_NATIVE_SUMMARY = (
    "You MUST summarize the conversation above",
    "Update the existing checkpoint in the conversation above",
    "The previous response did not fill in the required summary template",
)

Kind = Literal["step", "title", "summary"]


def summary_of(topic: str) -> str:
    """A summary that names its topic, so that it can be found again in a request."""
    return f"Summary of «{topic}»: the files were read, and nothing is left open."


@dataclass(eq=False)
class Request:
    session: str
    model: Model = field(repr=False)
    kind: Kind
    ask: Ask | None
    raw: bytes = field(repr=False)  # of a continuation, only what is new; `prompt` is always whole
    headers: dict[str, str] = field(repr=False)  # names in lower case
    prompt: Prompt = field(repr=False)
    digests: Sequence[int] = field(repr=False)
    lasting: int = field(repr=False)
    arrived: float = field(repr=False)  # time.perf_counter()
    max_tokens: int | None = None  # the cap on the reply, under any wire's name for it
    answered: float = field(default=0, repr=False)
    usage: Usage = field(default_factory=Usage)
    refused: str | None = None
    reply: Reply | None = field(default=None, repr=False)
    cost: float = field(default=0, repr=False)  # dollars, with the answer

    @classmethod
    def of(cls, incoming: Incoming, model: Model, prompt: Prompt, max_tokens: int | None) -> Self:
        return cls(
            session=incoming.headers.get("x-opencode-session-id", ""),
            model=model,
            kind=cls.kind_of(prompt),
            ask=prompt.ask,
            raw=incoming.body,
            headers=incoming.headers,
            prompt=prompt,
            digests=array("q", prompt.digests),
            lasting=prompt.lasting,
            arrived=incoming.arrived,
            max_tokens=max_tokens,
        )

    @staticmethod
    def kind_of(prompt: Prompt) -> Kind:
        last = prompt.parts[-1] if prompt.messages and prompt.messages[-1].role == "user" else None
        if prompt.compacts or (last and last.kind == "text" and last.text.startswith(_NATIVE_SUMMARY)):
            return "summary"
        return "step" if prompt.tools else "title"

    def extends(self, previous: "Request") -> bool:
        """Whether this repeats all of `previous`, less a request of Foldline's at its end."""
        end = previous.lasting
        return end < len(self.digests) and self.digests[end] == previous.digests[end]

    def drop_body(self) -> None:
        self.raw, self.headers, self.prompt, self.reply = b"", {}, Prompt(), None

    @property
    def limit(self) -> int:
        """The size above which it is refused."""
        return self.model.limit

    def fits(self, size: int) -> bool:
        return size <= self.limit

    @property
    def ask_text(self) -> str:
        return self.prompt.ask_text

    @property
    def tokens(self) -> int:
        return self.usage.tokens

    @property
    def cached(self) -> int:
        return self.usage.cached

    @property
    def written(self) -> int:
        return self.usage.written

    @property
    def messages(self) -> tuple[Message, ...]:
        """All after the system prompt."""
        return self.prompt.messages

    @property
    def last_text(self) -> str:
        return self.messages[-1].text
