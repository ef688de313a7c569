"""Where the engine stands with a session. It is rewritten at each step, and holds nothing that cannot be rebuilt."""

import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from foldline.core.disk import records
from foldline.core.policy.marks import Mark
from foldline.core.policy.model import Listing
from foldline.core.policy.refusals import Fallback, Load, Trial
from foldline.core.policy.size import Reading
from foldline.core.policy.tally import Tally
from foldline.core.policy.turn import Ask, Phase, Turn
from foldline.core.state.counts import Counts
from foldline.core.state.cut import Cut
from foldline.core.state.journal import sessions_dir

_NO_COUNTS = Counts()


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


@dataclass(frozen=True, slots=True)
class Trying:
    """A refused request that is being made again. Its changes are recorded only once one is accepted."""

    trial: Trial
    sent_at: int | None = None  # the newest row when its request was made
    changes: tuple[tuple[tuple[Mark, ...], Cut | None], ...] = ()


class State(msgspec.Struct, frozen=True, kw_only=True):
    host: int = 0  # the OpenCode process that made the newest request
    listing: Listing | None = None  # of its model, which may differ from project to project
    preamble: int = msgspec.field(name="fixed", default=0)  # the estimate of the system prompt and tools
    requested: float = 0
    idle_at: float = 0  # the time of the newest row, when a turn ended though the store made it look unfinished
    sent: Sent | None = None
    reading: Reading | None = None  # the newest, of any model
    counts: dict[str, Counts] = {}  # by model
    tokenized: float = 1  # see `Scale`. It holds until the next response
    tally: Tally = Tally()
    turn: Turn = Turn()
    cuts: tuple[Cut, ...] = ()
    trying: Trying | None = None
    fallback: Fallback = Fallback.UNUSED
    given_once: tuple[str, ...] = msgspec.field(name="told", default=())  # notices that are not to come again
    notices: tuple[str, ...] = msgspec.field(name="untold", default=())  # for the next pause between turns
    problems: tuple[str, ...] = ()  # those that have had their notice

    def counts_of(self, model: str) -> Counts:
        return self.counts.get(model, _NO_COUNTS)


class _Stored(State, frozen=True, kw_only=True):
    """The file has the turn as these four keys."""

    ask: Ask | None = None
    quiet_until: int = 0
    pressed: bool = False
    waiting: dict[str, str] = {}

    def state(self) -> State:
        if self.ask:
            phase = Phase.WANTED if self.ask.sent_at is None else Phase.SENT
        else:
            phase = Phase.URGED if self.pressed else Phase.BACKING_OFF if self.quiet_until else Phase.NONE
        turn = Turn(phase, self.ask and replace(self.ask, urged=self.pressed), self.quiet_until, self.waiting)
        state = State(**{name: getattr(self, name) for name in State.__struct_fields__})
        return msgspec.structs.replace(state, turn=turn)


def state_path(session: str) -> Path:
    return sessions_dir() / f"{session}.json"


def last_host(session: str) -> int:
    with suppress(records.Unreadable):
        return (records.read(state_path(session), State) or State()).host
    return 0


class StateFile:
    """`state` is the file's, or a newer one that the engine has put there and not yet saved."""

    def __init__(self, session: str) -> None:
        self.state = State()
        self.error: records.Unreadable | None = None
        self._path = state_path(session)
        self._stamp: object = None

    def refresh(self) -> None:
        if (stamp := records.stamp(self._path)) != self._stamp:
            self._stamp, self.error = stamp, None
            try:
                stored = records.read(self._path, _Stored)
                self.state = stored.state() if stored else self.state
            except records.Unreadable as error:
                self.error = error

    def save(self) -> None:
        if isinstance(self.error, records.TooNew):
            return
        if isinstance(self.error, records.Damaged):
            self._path.replace(self._path.with_suffix(f".{time.time_ns()}.damaged"))
        turn, record = self.state.turn, records.versioned(self.state)
        del record["turn"]
        keys = {
            "ask": turn.ask,
            "quiet_until": turn.backs_off_until,
            "pressed": turn.urged,
            "waiting": turn.unconfirmed,
        }
        records.write(self._path, record | keys)
        self._stamp, self.error = records.stamp(self._path), None
