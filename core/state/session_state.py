"""Where the engine stands with a session. It is rewritten at each step, and holds nothing that cannot be rebuilt."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from foldline.core.disk import records
from foldline.core.host.checkpoint import Cut
from foldline.core.policy.model import Listing
from foldline.core.policy.refusals import Load, Trial
from foldline.core.policy.size import Reading
from foldline.core.policy.tally import Tally
from foldline.core.state.counts import Counts
from foldline.core.state.journal import Mark, sessions_dir

AskKind = Literal["fold", "squash", "handoff"]


@dataclass(frozen=True, slots=True)
class Sent:
    """The newest request, until its response has been counted."""

    seq: int
    step: int  # that will answer it
    model: str
    estimate: int
    checkpoint: str
    asking: bool
    load: Load = field(default_factory=Load)
    only_adds: bool = False  # to the request before it


@dataclass(slots=True)
class Trying:
    """A refused request that is being made again. It shapes requests, but is recorded only once one is accepted."""

    trial: Trial
    sent_at: int | None = None  # the newest row when its request was made
    changes: list[tuple[list[Mark], Cut | None]] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Ask:
    """A summary that the model is being asked for."""

    kind: AskKind
    instruction: str = ""
    blocks: tuple[str, ...] = ()  # ids of the range that the user picked
    command: str = ""
    sent_at: int | None = None  # the newest row when the last request carried it
    attempts: int = 0


@dataclass(slots=True)
class State:
    host: int = 0  # the OpenCode process that made the newest request
    listing: Listing | None = None  # of its model, which may differ from project to project
    fixed: int = 0
    requested: float = 0
    sent: Sent | None = None
    reading: Reading | None = None  # the newest, of any model
    counts: dict[str, Counts] = field(default_factory=dict)  # by model
    tally: Tally = field(default_factory=Tally)
    ask: Ask | None = None
    quiet_until: int = 0  # no automatic request before this step
    pressed: bool = False  # OpenCode has compacted by itself, and will at every step unless a fold comes
    cuts: list[Cut] = field(default_factory=list)
    waiting: dict[str, str] = field(default_factory=dict)  # command: its outcome, to give once its cut has landed
    trying: Trying | None = None
    # OpenCode's own compaction, after a trial has failed. It comes once until the user's next prompt.
    fallback: Literal["unused", "wanted", "running", "used"] = "unused"
    told: list[str] = field(default_factory=list)  # notices that come only once
    untold: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # those that the session has named

    def counts_of(self, model: str) -> Counts:
        return self.counts.setdefault(model, Counts())


def state_path(session: str) -> Path:
    return sessions_dir() / f"{session}.json"


def last_host(session: str) -> int:
    with suppress(records.Unreadable):
        return (records.read(state_path(session), State) or State()).host
    return 0
