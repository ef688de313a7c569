"""A session's rows, in terms that suit any OpenCode."""

from enum import Enum, auto
from typing import Any, ClassVar, Literal, NamedTuple

import msgspec

from foldline.core.host.checkpoint import Checkpoint, read_checkpoint
from foldline.core.host.passages import Message, Passage
from foldline.core.policy.owner import NoticeFacts
from foldline.core.policy.refs import RefKind
from foldline.core.policy.tally import Usage
from foldline.core.policy.transcript import Change

END = 2**62  # past every row
ChargeKind = Literal["step", "checkpoint", "other"]
Starter = Literal["foldline", "user", "opencode"]


class Row(msgspec.Struct, frozen=True):
    """As itself, a row that means nothing to Foldline, such as a switch of agent."""

    counted_as: ClassVar[RefKind | None] = None  # which refs count it

    id: str
    seq: int  # its position. A fork has the same, and an export need not
    time: float
    messages: list[Message]  # what it sends to the model

    def passage(self, ref: str, step: int) -> Passage | None:
        return Passage(ref, step, self.messages) if self.messages else None


class Prompt(Row, frozen=True):
    counted_as = RefKind.PROMPT


class Response(Row, frozen=True):
    counted_as = RefKind.STEP

    model: str
    text: str
    tools: tuple[str, ...]  # that it calls, whoever runs them
    provider_tools: int  # how many of those the provider ran itself
    finish: str  # such as `stop`, `length` or `tool-calls`
    usage: Usage
    cost: float
    streamed: bool  # the model has written all of it
    complete: bool  # and its tools have ended
    failed: bool
    retried: bool

    @property
    def has_calls(self) -> bool:
        """Whether results follow it, so that the turn goes on."""
        return len(self.tools) > self.provider_tools

    @property
    def broke_off(self) -> bool:
        """Whether OpenCode may follow it with a note that has the model go on."""
        return self.finish == "length" or self.retried


class Blank(Row, frozen=True):
    """A step that got no response, since Foldline had its request made again."""

    counted_as = RefKind.STEP


class Purpose(Enum):
    INPUT = auto()  # it calls for the model, as a background job's result does
    UNLABELLED = auto()  # the same, unless it follows a response that broke off
    RESTART = auto()  # OpenCode has restarted, and goes on with whatever turn it was in
    ASIDE = auto()  # it only comes along with the next request
    INSTRUCTIONS = auto()  # an update to the system prompt, which lasts until the next checkpoint


class Note(Row, frozen=True):
    """A message to the model that is not the user's."""

    counted_as = RefKind.NOTE

    purpose: Purpose
    rules: tuple[tuple[str, int], ...] = ()  # see `Entry`

    def passage(self, ref: str, step: int) -> Passage | None:
        return Passage(ref, step, self.messages, self.rules) if self.messages else None


class Notice(Row, frozen=True):
    """A message of Foldline's that the user sees and the model does not."""

    counted_as = RefKind.NOTE

    facts: NoticeFacts


class Compaction(Row, frozen=True):
    counted_as = RefKind.NOTE

    status: Literal["running", "completed", "failed"]
    started_by: Starter
    stored: Any = None  # Foldline's part, unchecked
    only_for: str | None = None  # if the provider made it: the one model that OpenCode sends it to
    keeps_from: str = ""  # if OpenCode made it: the first message that it repeats, as text, behind its summary
    tail_from: int | None = None  # or the first of the earlier rows that it sends whole
    upgraded: bool = False  # Foldline made it on an older OpenCode, and this one sends only its summary

    @property
    def checkpoint(self) -> Checkpoint | None:
        """None where the compaction is not Foldline's. Raises FoldlineError if it cannot be read."""
        return None if self.stored is None else read_checkpoint(self.stored)


class TurnEnd(Row, frozen=True):
    pass


class Charge(NamedTuple):
    """What any row says of the bill, which is far quicker to read than the row."""

    seq: int
    kind: ChargeKind
    usage: Usage
    cost: float
    change: Change | None  # of a checkpoint of Foldline's
