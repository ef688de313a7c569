"""Marks: what Foldline did to a session, as the journal keeps it. Each kind says what it hides or shows."""

from dataclasses import replace

import msgspec

from foldline.core.policy import refs
from foldline.core.policy.overrides import Overrides
from foldline.core.policy.transcript import Change, Hidden


class _Inherited(msgspec.Struct, frozen=True, kw_only=True, tag_field="kind"):
    forks: tuple[str, ...] | None = None  # of the session, made before this mark. None where that is not known


class _Mark(_Inherited, frozen=True):
    """A mark names the newest row at its time.

    An undo deletes that row, and a fork does or does not copy it. That is all that it takes for a session to have
    exactly the marks that it had then.
    """

    seq: int
    step: int
    time: float

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    def applied_to(self, hidden: Hidden) -> Hidden:
        return hidden


class Pruned(_Mark, frozen=True, tag="prune"):
    through: int
    freed: int = 0
    reason: str = ""

    def applied_to(self, hidden: Hidden) -> Hidden:
        return replace(hidden, pruned_through=max(hidden.pruned_through, self.through))


class Guarded(_Mark, frozen=True, tag="guard"):
    through: int = 0
    clips: dict[str, int] = {}
    freed: int = 0
    reason: str = ""

    def applied_to(self, hidden: Hidden) -> Hidden:
        return replace(
            hidden, pruned_through=max(hidden.pruned_through, self.through), clips={**hidden.clips, **self.clips}
        )


class BlocksChanged(_Mark, frozen=True, tag="cut"):
    """Only a record: the change itself is in a checkpoint."""

    change: Change = msgspec.field(name="ref")
    freed: int = 0
    reason: str = ""


class Pinned(_Mark, frozen=True, tag="pin"):
    """Its `seq` is the row that it pins, so that it lasts as long as that does."""

    ref: str

    def applied_to(self, hidden: Hidden) -> Hidden:
        return replace(hidden, pinned=hidden.pinned | {self.ref})


class Unpinned(_Mark, frozen=True, tag="unpin"):
    """Its `seq` is the row that was pinned."""

    ref: str

    def applied_to(self, hidden: Hidden) -> Hidden:
        return replace(hidden, pinned=hidden.pinned - {self.ref}, restored=hidden.restored - {self.ref})


class Restored(_Mark, frozen=True, tag="restore"):
    ref: str

    def applied_to(self, hidden: Hidden) -> Hidden:
        clips = {ref: tokens for ref, tokens in hidden.clips.items() if refs.source(ref) != self.ref}
        return replace(hidden, restored=hidden.restored | {self.ref}, clips=clips)


class Copied(_Mark, frozen=True, tag="copy"):
    """From here on, a message of its own repeats `ref`."""

    ref: str

    def applied_to(self, hidden: Hidden) -> Hidden:
        shortened = {ref: status for ref, status in hidden.shortened.items() if ref != refs.copy_ref(self.ref)}
        return replace(hidden, shortened=shortened)


class Dropped(_Mark, frozen=True, tag="drop"):
    """The message is no longer sent."""

    ref: str


class PolicySet(_Mark, frozen=True, tag="policy"):
    """Unlike the others, it outlives an undo."""

    overrides: Overrides


Mark = Pruned | Guarded | BlocksChanged | Pinned | Unpinned | Restored | Copied | Dropped | PolicySet
