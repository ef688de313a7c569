"""What a request is made of, as sizes and refs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

STUB = "[Output pruned to save context.]"
STUB_TOKENS = 10
FILES_NOTE_TOKENS = 40  # of the note that stands for images and documents that were removed
FRESH_STEPS = 10
PLAN_MODE = "Plan mode"  # the subject of OpenCode's reminders about that mode
PROVIDER_CHECKPOINT = "provider-checkpoint"  # the id of the entry for one, whose messages have no id in common
OWN_TOOLS = frozenset({"compress", "squash"})
INTACT_TOOLS = frozenset(
    {"edit", "multiedit", "patch", "apply_patch", "write", "subagent", "task", "skill", "question"}
    | {"todo", "todowrite", "todoread"}
)


class Kind(StrEnum):
    BLOCK = "block"
    FRAME = "frame"  # tells the model where the blocks end
    USER = "user"
    STEP = "step"
    NOTE = "note"  # a reminder, a shell command of the user's, or OpenCode's own summary
    COPY = "copy"  # something pinned or restored, sent again as a message of its own
    OWN = "own"  # a `compress` or `squash` call


class Status(StrEnum):
    """How a message or an output is sent."""

    VERBATIM = "verbatim"
    PRUNABLE = "prunable"
    PRUNED = "pruned"
    CLIPPED = "clipped"
    PROTECTED = "protected"
    PINNED = "pinned"
    RESTORED = "restored"


class Change(StrEnum):
    """What a checkpoint did."""

    FOLD = "fold"
    SQUASH = "squash"
    HANDOFF = "handoff"
    GUARD = "guard"
    EDIT = "edit"
    UNSQUASH = "unsquash"
    UNFOLD = "unfold"
    CARRY = "carry"  # nothing: the blocks were carried through a compaction that OpenCode started
    LEGACY = "legacy"


@dataclass(frozen=True, slots=True)
class Output:
    ref: str
    tool: str
    tokens: int
    media: int = 0  # the part of `tokens` that is images or documents
    target: str = ""  # the file, command or pattern that the call names
    path: str = ""
    tiny: bool = False  # no larger than a stub
    files: int = 0  # how many images or documents it holds


@dataclass(frozen=True, slots=True)
class Entry:
    """One message, or one step with its outputs."""

    ref: str
    kind: Kind
    step: int  # its own number for a response; otherwise that of the response before it
    tokens: int  # without its outputs
    media: int = 0
    outputs: tuple[Output, ...] = ()
    id: str = ""  # of its message in the request
    label: str = ""
    files: int = 0  # how many images or documents it holds, without those of its outputs
    checksum: int = 0  # of the text of a block or a copy, which can change while its ref and size do not
    # For a note in which OpenCode gives the model rules: each one's subject, such as a file, and a checksum of it.
    rules: tuple[tuple[str, int], ...] = ()

    @property
    def sets_mode(self) -> bool:
        return bool(self.rules) and self.rules[0][0] == PLAN_MODE

    @property
    def is_response(self) -> bool:
        return self.kind in (Kind.STEP, Kind.OWN)

    @property
    def parts(self) -> "tuple[Entry | Output, ...]":
        return self, *self.outputs


@dataclass(frozen=True, slots=True)
class Recap:
    """What a mechanical block is written from, kept so that the next one can extend it."""

    requests: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    todo: str = ""
    changed: tuple[str, ...] = ()  # the lines of `files` that are about a change


@dataclass(frozen=True, slots=True)
class Block:
    id: str
    topic: str
    summary: str
    origin: Change
    time: float
    first_step: int
    last_step: int
    tokens_before: int
    merged: tuple[str, ...] = ()  # ids of the blocks that a squash replaced
    digest: Recap | None = None  # of a mechanical block


@dataclass(frozen=True, slots=True)
class Hidden:
    """Which parts of the entries are left out of the request, and which never may be."""

    pruned_through: int = 0
    clips: Mapping[str, int] = field(default_factory=dict)  # ref: the tokens that it keeps
    pinned: frozenset[str] = frozenset()
    restored: frozenset[str] = frozenset()
    shortened: Mapping[str, Status] = field(default_factory=dict)  # ref: why its checkpoint holds only a part of it


def files_within(part: Entry | Output, tokens: int) -> int:
    """A clip keeps the text first, then as many images and documents as `tokens` has room for."""
    if tokens >= part.tokens or not part.media:
        return part.files
    return max(tokens - size_with_files(part, 0), 0) * part.files // part.media


def size_with_files(part: Entry | Output, files: int) -> int:
    return part.tokens - part.media + FILES_NOTE_TOKENS + math.ceil(part.media * files / part.files)
