"""The record of a request, with the views of it that tests assert on."""

import json
import re
from dataclasses import dataclass, field
from typing import Any, Literal

from foldline.demo import request, tokens
from foldline.demo.project import MARKER
from foldline.demo.prompt import Part
from tests.harness.faults import Faults

_TOPIC = re.compile(r"Summary of «(.*?)»")

# Why a request was refused: it broke a rule of the wire, it was too large, or the session was given that fault.
Ground = Literal["rule", "size", "fault"]


@dataclass(eq=False)
class Request(request.Request):
    faults: Faults = field(default_factory=Faults, repr=False)
    websocket: bool = field(default=False, repr=False)
    continued: bool = field(default=False, repr=False)  # whether it came with `previous_response_id`
    ground: Ground | None = field(default=None, repr=False)
    called: bool = field(default=False, repr=False)  # whether the reply calls a tool

    @property
    def limit(self) -> int:
        return self.faults.real_limit or self.model.limit

    def fits(self, size: int) -> bool:
        return super().fits(size) or bool(self.faults.truncates_at)

    @property
    def body(self) -> Any:
        return json.loads(self.raw)

    @property
    def tools(self) -> list[str]:
        return [tool.name for tool in self.prompt.tools]

    @property
    def system(self) -> str:
        return "\n".join(part.text for part in self.prompt.system)

    @property
    def text(self) -> str:
        """The messages' text and tool outputs, without calls' arguments or reasoning."""
        return "\n".join(message.text for message in self.messages)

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
