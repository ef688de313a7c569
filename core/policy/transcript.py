"""What a request is made of, as sizes and names.

A ref names one thing for as long as the session lives, through forks and exports: `u3` is the user's third message,
`s12` the twelfth response, `s12.2` its second output, `n4` any other message, and `b0` the oldest block.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

STUB = "[Output pruned to save context.]"
STUB_TOKENS = 10
FRESH_STEPS = 10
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

    @property
    def parts(self) -> "tuple[Entry | Output, ...]":
        return self, *self.outputs


@dataclass(frozen=True, slots=True)
class Digest:
    """What a mechanical block is written from, kept so that the next one can extend it."""

    requests: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    todo: str = ""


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
    digest: Digest | None = None


@dataclass(frozen=True, slots=True)
class Hidden:
    """Which parts of the entries are left out of the request, and which never may be."""

    pruned_through: int = 0
    clips: Mapping[str, int] = field(default_factory=dict)  # ref: the tokens that it keeps
    pinned: frozenset[str] = frozenset()
    restored: frozenset[str] = frozenset()


def label(index: int) -> str:
    return f"b{index}"


def copy_ref(ref: str) -> str:
    return f"+{ref}"
