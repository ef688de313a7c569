"""What the bridge and the engine say to each other: one JSON object a line, told apart by its `type`.

The bridge sends an event with an `id`, and gets a reply with the same one. The engine also sends `Act` unasked.
"""

from typing import Any, Literal

import msgspec

from foldline.core.host.api import Action
from foldline.core.host.passages import Message
from foldline.core.policy.model import Listing
from foldline.core.policy.refusals import Refusal
from foldline.core.policy.turn import Ending
from foldline.core.session.session import Revision


class _Tagged(msgspec.Struct, frozen=True, tag_field="type", tag=str.lower, omit_defaults=True):
    pass


class _Event(_Tagged, frozen=True, kw_only=True):
    id: int = 0
    session: str = ""


class Hello(_Event, frozen=True):
    """Sent at the start, and again for each new project directory."""

    build: str
    bridges: dict[str, bool]  # each file, and whether it is one project's. Any later engine must understand these two
    host: int
    version: str
    directories: list[str]


class Prompt(_Event, frozen=True):
    """The user's prompt is about to be admitted."""


class Request(_Event, frozen=True):
    purpose: Literal["step", "side", "compaction"]
    model: Listing
    has_tools: bool  # Foldline's
    other_tools: int
    closing: bool  # the agent has used up its steps, and OpenCode has told it to sum up
    resumable: bool  # the turn can go on after a reply in text
    max_tokens: int  # 0 where OpenCode sends no cap
    preamble: str | None  # the system prompt and tools, when they have changed
    revision: Revision | None  # of the shape that the bridge holds


class Tool(_Event, frozen=True):
    name: str
    input: dict[str, Any]
    message: str


class Idle(_Event, frozen=True):
    """The session has nothing left to do. Actions now run in the same turn."""


class Spoke(_Event, frozen=True):
    """The model has written this in reply to an ask, and its response is about to end. Only on OpenCode 1.x."""

    text: str


class Storing(_Event, frozen=True):
    """The bridge can store a checkpoint now. Only on OpenCode 1.x, where that is no compaction."""

    in_step: bool
    message: str = ""  # the response under way, if its one call has made the cut


class Ended(_Event, frozen=True):
    outcome: Ending
    error: str = ""
    overflow: Refusal | None = None  # that failed the turn before the bridge could step in
    idle: bool = False  # the bridge knows that no other turn has begun


class Refused(_Event, frozen=True):
    refusal: Refusal


class Signed(_Event, frozen=True):
    """The bridge cannot add to the request's body, as when a signature covers it."""


class Stored(_Event, frozen=True):
    """The session has what `Host.remember` gave it."""


class Slash(_Event, frozen=True):
    text: str


class Deleted(_Event, frozen=True):
    pass


class Debug(_Event, frozen=True):
    """A request as it was sent, for the log."""

    request: dict[str, Any]


_InTurn = Prompt | Request | Tool | Spoke | Storing | Idle | Ended | Refused | Signed
Event = Hello | _InTurn | Stored | Slash | Deleted | Debug

# Message id: the new text of its `body`, or of its output at a position. `body:files` or `0:files` says how many of its
# images and documents it keeps, if any.
Edits = dict[str, dict[str, str]]


class Shape(_Tagged, frozen=True):
    """How OpenCode's messages differ from what is sent. Messages that it does not name pass through."""

    revision: Revision | None  # None if it is for one request only
    base: str  # the checkpoint that it builds on
    drop: list[str]
    insert: dict[str, list[Message]]  # after the message with this id; "" is the start
    edits: Edits


class Committing(Shape, frozen=True):
    """A shape whose cuts wait for a checkpoint. The bridge keeps it, in case the engine is away when that is made."""

    checkpoint: dict[str, Any]


class Stubs(_Tagged, frozen=True):
    """What a prune adds to the shape that the bridge holds."""

    revision: Revision
    edits: Edits


class Caching(msgspec.Struct, frozen=True):
    """For Anthropic's API."""

    anchors: list[str]  # steps to put a cache breakpoint on
    edge: str  # the last step whose outputs the server clears
    spare: list[str]  # tools that it never clears


class Send(_Tagged, frozen=True, kw_only=True):
    """The request goes out."""

    shape: Shape | Stubs | None  # None if the bridge's is current
    ask: str = ""  # Foldline's request for a summary
    templated: bool  # no user message may follow a result, so what Foldline adds there goes inside the result
    unprompted: bool = False  # it ends on a user's message only because of Foldline
    max_tokens: int  # 0 leaves OpenCode's
    caching: Caching | None
    hide_tools: list[str]
    own_tools_only: bool = False  # no work of the user's is under way
    confirm: bool = False  # the user must allow each summary
    debug: bool = False
    actions: list[Action] = []


class Stop(_Tagged, frozen=True):
    """The actions end the turn. Should the request go out all the same, it has this shape."""

    shape: Shape
    actions: list[Action]


class Commit(_Tagged, frozen=True):
    """The compaction is answered with Foldline's checkpoint."""

    shape: Committing
    actions: list[Action]


class Store(_Tagged, frozen=True):
    """The bridge is to put this checkpoint in straight after a message."""

    shape: Committing
    after: str
    rows: int  # that have come since the last checkpoint
    goes_on: bool  # the turn does, if the checkpoint is its newest message


class Act(_Tagged, frozen=True):
    actions: list[Action] = []


class Result(_Tagged, frozen=True):
    """Of a tool call."""

    text: str
    shape: Committing | None = None
    actions: list[Action] = []


class Mistake(_Tagged, frozen=True):
    """The model called a tool wrongly."""

    error: str


class Wait(_Tagged, frozen=True):
    """The response that calls the tool is still being written. Send the event again."""


class Verdict(_Tagged, frozen=True):
    """On a refusal: whether to make the request again."""

    again: bool


class Away(_Tagged, frozen=True):
    """The bridge goes on as it would without an engine, and says nothing."""


class Unmanaged(_Tagged, frozen=True):
    """The same, but for a lasting reason, which the user is told."""

    error: str


Reply = Send | Stop | Commit | Store | Act | Result | Mistake | Wait | Verdict | Away | Unmanaged
