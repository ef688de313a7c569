"""The record of one request to the scripted model."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from foldline.demo import tokens
from foldline.demo.catalog import Model
from foldline.demo.faults import Faults
from foldline.demo.project import MARKER
from foldline.demo.prompt import Ask, Message, Part, Prompt, Usage
from foldline.demo.reply import Reply

_TOPIC = re.compile(r"Summary of «(.*?)»")
# How OpenCode's requests for a summary open. A checkpoint may quote them, if its model echoed one.
_NATIVE_SUMMARY = (
    "You MUST summarize the conversation above",
    "Update the existing checkpoint in the conversation above",
    "The previous response did not fill in the required summary template",
)

Kind = Literal["step", "title", "summary"]
# Why a request was refused: it broke a rule of the wire, it was too large, or the session was given that fault.
Ground = Literal["rule", "size", "fault"]


def summary_of(topic: str) -> str:
    """A summary that `Request.block_topics` finds again."""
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
    faults: Faults = field(default_factory=Faults, repr=False)
    max_tokens: int | None = None  # the cap on the reply, under any wire's name for it
    websocket: bool = field(default=False, repr=False)
    continued: bool = field(default=False, repr=False)  # whether it came with `previous_response_id`
    answered: float = field(default=0, repr=False)
    usage: Usage = field(default_factory=Usage)
    refused: str | None = None
    ground: Ground | None = field(default=None, repr=False)
    reply: Reply | None = field(default=None, repr=False)
    called: bool = field(default=False, repr=False)  # whether the reply calls a tool
    cost: float = field(default=0, repr=False)  # dollars, with the answer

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
    def body(self) -> Any:
        return json.loads(self.raw)

    @property
    def limit(self) -> int:
        """The size above which it is refused."""
        return self.faults.real_limit or self.model.limit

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
    def tools(self) -> list[str]:
        return [tool.name for tool in self.prompt.tools]

    @property
    def system(self) -> str:
        return "\n".join(part.text for part in self.prompt.system)

    @property
    def messages(self) -> tuple[Message, ...]:
        """All after the system prompt."""
        return self.prompt.messages

    @property
    def text(self) -> str:
        """The messages' text and tool outputs, without calls' arguments or reasoning."""
        return "\n".join(message.text for message in self.messages)

    @property
    def last_text(self) -> str:
        return self.messages[-1].text

    @property
    def calls(self) -> list[Part]:
        return [call for message in self.messages for call in message.calls]

    @property
    def outputs(self) -> list[str]:
        return [part.text for part in self.prompt.parts if part.kind == "result"]

    @property
    def reasoning(self) -> list[str]:
        return [part.text for part in self.prompt.parts if part.kind == "reasoning"]

    @property
    def images(self) -> int:
        return self._pages.count(0)

    @property
    def pdfs(self) -> int:
        return sum(map(bool, self._pages))

    @property
    def _pages(self) -> list[int]:
        return [tokens.pages(attachment) for part in self.prompt.parts for attachment in part.attachments]

    @property
    def checkpoints(self) -> int:
        """How many of the provider's own checkpoints were sent."""
        return sum(part.kind == "checkpoint" for part in self.prompt.parts)

    @property
    def markers(self) -> list[str]:
        """The markers of the generated files whose text was sent."""
        return MARKER.findall(self.text)

    @property
    def block_topics(self) -> list[str]:
        """The topics of the scripted summaries that were sent, oldest first."""
        return _TOPIC.findall(self.text.replace(self.ask_text, ""))
