"""What the bridge and the engine say to each other: one JSON object a line.

The bridge sends an event with an `id`, and gets a reply with the same one. The engine also sends actions unasked.
"""

from typing import Any, Literal

import msgspec

from foldline.core.host.passages import Message
from foldline.core.policy.model import Listing
from foldline.core.policy.refusals import Refusal


class _Event(msgspec.Struct, tag_field="type", tag=str.lower, kw_only=True):
    id: int = 0
    session: str = ""


class Hello(_Event):
    """Sent at the start, and again for each new project directory."""

    build: str
    bridges: dict[str, bool]  # each file, and whether it is one project's. Any later engine must understand these two
    host: int
    version: str
    directories: list[str]


class Prompt(_Event):
    """The user's prompt is about to be admitted."""


class Request(_Event):
    purpose: Literal["step", "side", "compaction"]
    model: Listing
    has_tools: bool  # Foldline's
    other_tools: int = 1
    closing: bool = False  # the agent has used up its steps, and OpenCode has told it to sum up
    max_tokens: int = 0  # 0 where OpenCode sends no cap
    fixed: str | None = None  # the system prompt and tools, when they have changed
    revision: str = ""  # of the shape that the bridge holds


class Tool(_Event):
    name: str
    input: dict[str, Any]
    message: str


class Idle(_Event):
    """The session has nothing left to do. Actions now run in the same turn."""


class Ended(_Event):
    outcome: str
    error: str = ""
    overflow: Refusal | None = None  # that failed the turn before the bridge could step in


class Refused(_Event):
    refusal: Refusal


class Signed(_Event):
    """The request's body is covered by a signature, so the bridge cannot add to it."""


class Stored(_Event):
    """The `remember` action is done."""


class Slash(_Event):
    text: str


class Deleted(_Event):
    pass


class Snapshot(_Event):
    request: dict[str, Any]


Event = Hello | Prompt | Request | Tool | Idle | Ended | Refused | Signed | Stored | Slash | Deleted | Snapshot


class Action(msgspec.Struct):
    """A call on OpenCode's session API. `remember` sets Foldline's key in the session's metadata."""

    call: Literal["compact", "synthetic", "interrupt", "remember"]
    input: dict[str, Any]


class Shape(msgspec.Struct):
    """How OpenCode's messages differ from what is sent. Messages that it does not name pass through."""

    revision: str
    base: str  # the checkpoint that it builds on
    drop: list[str]
    insert: dict[str, list[Message]]  # after the message with this id; "" is the start
    # Message id: the new text of its `body`, or of its output at a position. `body:files` or `0:files` says how many
    # of its images and documents it keeps, if any.
    edits: dict[str, dict[str, str]]
    checkpoint: dict[str, Any] | None = None  # the result for the compaction that commits it
    adds: bool = False  # only `revision` and `edits` count, on top of the shape that the bridge holds


class Caching(msgspec.Struct):
    """For Anthropic's API."""

    anchors: list[str]  # steps to put a cache marker on
    edge: str  # the last step whose outputs the server clears
    spare: list[str]  # tools that it never clears


class Reply(msgspec.Struct, omit_defaults=True):
    shape: Shape | None = None
    ask: str = ""
    templated: bool = False  # no user message may follow a result, so what Foldline adds there goes inside the result
    unprompted: bool = False  # it ends on a user's message only because of Foldline
    max_tokens: int = 0
    caching: Caching | None = None
    hide_tools: list[str] = []
    own_tools_only: bool = False
    confirm: bool = False  # the user must allow each summary
    debug: bool = False
    text: str = ""  # a tool's result
    error: str = ""  # for a tool, the model's mistake; otherwise why the engine cannot manage the session
    again: bool = False  # send the event again, or the refused request
    native: bool = False  # Foldline is switched off, so the bridge recovers as it does without an engine
    away: bool = False  # the store is locked: go on with the last shape
    actions: list[Action] = []
