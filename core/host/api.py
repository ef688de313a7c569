"""All that Foldline reads from OpenCode and has it do. Nothing above this knows a table, a JSON key or a version."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import msgspec

from foldline.core.errors import FoldlineError
from foldline.core.host.checkpoint import Checkpoint
from foldline.core.host.passages import Passage
from foldline.core.host.rows import END, Charge, Compaction, Response, Row
from foldline.core.policy.model import Listing
from foldline.core.policy.owner import NoticeFacts
from foldline.core.policy.refs import RefKind


class NoStore(FoldlineError):
    """OpenCode has not run yet."""


class StoreBusy(FoldlineError):
    """Worth trying again soon."""


class UnknownFormat(FoldlineError):
    def __init__(self, detail: object) -> None:
        super().__init__(
            f"Foldline cannot read OpenCode's store ({detail}). If OpenCode is newer than Foldline, upgrade Foldline."
        )


@dataclass(frozen=True, slots=True)
class SessionInfo:
    id: str
    title: str
    directory: Path
    parent: str | None  # set for a subagent
    fork_of: str | None
    model: str  # provider/model, or empty before one is chosen
    undone_from: str | None  # the first message of a staged undo
    created: float
    active: float
    busy: bool


class Waiting(NamedTuple):
    """Input that has not been delivered yet. It keeps its id when it is."""

    id: str
    queued: bool  # for after the turn, as opposed to steered into it


class Hit(NamedTuple):
    """A row that a search has looked at."""

    seq: int
    kind: RefKind
    terms: frozenset[str]  # those that it holds
    has_phrase: bool


class Action(msgspec.Struct, frozen=True):
    """A call for the bridge to make on OpenCode. Only the host that made it knows what is in it."""

    call: str
    input: dict[str, Any]


class Host(Protocol):
    """It never writes to OpenCode's store, and any thread may use it. `before` and `after` are rows, and exclusive."""

    stacks_checkpoints: bool  # whether one may directly follow another

    def close(self) -> None: ...

    # Sessions

    def sessions(self) -> list[SessionInfo]:
        """The most recently active first."""

    def find_session(self, session: str) -> SessionInfo | None: ...

    def session(self, session: str) -> SessionInfo:
        """Raises FoldlineError if there is none."""

    def active_session(self, directory: Path) -> SessionInfo | None:
        """The most recently active top-level session of `directory`, or else of the project that it is in."""

    def last_written(self, session: str) -> float:
        """The time of its newest row, or 0."""

    def forks_of(self, session: str) -> list[str]: ...

    def forked_at(self, info: SessionInfo) -> int:
        """The last row that a fork copied from its parent, or 0."""

    def visible_until(self, info: SessionInfo) -> int:
        """The first row that a staged undo hides, or `END`."""

    def inbox(self, session: str) -> list[Waiting]: ...

    def remembered(self, session: str) -> Any:
        """What `remember` stored, or None."""

    # Rows

    def rows(self, session: str, after: int = -1, before: int = END) -> Iterator[Row]:
        """In order, up to the first that is still being written."""

    def row(self, session: str, seq: int) -> Row | None: ...

    def has_row(self, session: str, seq: int) -> bool: ...

    def seq_of(self, message: str) -> int | None: ...

    def positions(self, session: str, after: int, before: int) -> dict[str, int]:
        """The row of each message id."""

    def nth(self, session: str, kind: RefKind, number: int, before: int = END) -> Row | None:
        """The row that a ref names."""

    def counts(self, session: str, before: int = END) -> dict[RefKind, int]: ...

    def next_response(self, session: str, after: int, before: int, known: Response | None = None) -> Response | None:
        """`known` is not read again, if it is the one."""

    def charges(self, session: str, after: int, before: int) -> Iterator[Charge]: ...

    def scan(self, session: str, terms: Sequence[str], phrase: str, before: int) -> Iterator[Hit]:
        """Every row that refs count, in order. It may find a term outside a row's text, but misses none inside."""

    # Checkpoints

    def last_compaction(self, session: str, before: int = END) -> int | None:
        """Its row. A checkpoint may be put in before rows that are already there."""

    def compactions(self, session: str, before: int = END) -> Iterator[Compaction]:
        """Of any status, the newest first."""

    def carried(self, checkpoint: Checkpoint, last_step: int) -> Iterator[Passage]:
        """The messages that a checkpoint of Foldline's sends in its place."""

    def repeated(self, session: str, compaction: Compaction) -> str:
        """The history that OpenCode repeats behind a summary of its own."""

    def checkpoint_result(self, title: str, blocks: str, rest: str, checkpoint: Checkpoint) -> dict[str, Any]:
        """What the bridge stores. Without Foldline, the session carries on from the text of `blocks` and the `rest`."""

    # Models

    def listing(self, key: str, directory: Path) -> Listing:
        """From OpenCode's config and catalogue, for a model that the bridge has not reported."""

    def believable(self, reported: Listing, directory: Path) -> Listing:
        """Less any limit that OpenCode made up."""

    # Actions

    def notify(self, session: str, shown: str, facts: NoticeFacts) -> list[Action]:
        """A notice that does not wake the session."""

    def wake(self, session: str, shown: str, facts: NoticeFacts) -> list[Action]: ...

    def resume(self, session: str, shown: str, text: str = "") -> list[Action]:
        """Goes on with the user's turn. The model gets `text`, if there is any."""

    def halt(self, session: str, last_notice: str, wakes_again: bool) -> list[Action]:
        """Ends the turn before its request goes out. `wakes_again` if a queued prompt is to run next."""

    def commit(self, session: str) -> list[Action]:
        """Has the bridge store `checkpoint_result`, as soon as OpenCode allows."""

    def compact_natively(self, session: str) -> list[Action]: ...

    def remember(self, session: str, data: dict[str, Any]) -> list[Action]:
        """Stores it in the session, where forks and exports find it."""

    def remind(self, session: str, note: str) -> list[Action]:
        """Posts a note of OpenCode's about the agent's mode again, if OpenCode would miss it behind a checkpoint."""
