"""The state machine for Foldline's part in a turn: its request for a summary, and when it wakes or stops a session.

Theory of operation
-------------------
A request for a summary, an *ask*, moves through the phases of `TRANSITIONS`. It is wanted when the user commands it or
the planner finds it due, and then rides on the next request. The response brings a summary or misses. After too many
misses Foldline backs off for a few steps. Whose turn it is comes from `owner.py`, and is given here as a fact.

Each function below stands for one moment in OpenCode's loop. It returns a `Move`: the next `Turn`, and what the engine
is to do. Nothing here does any of it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Literal

from foldline.core.errors import FoldlineError

AskKind = Literal["fold", "squash", "handoff"]
Ending = Literal["succeeded", "failed", "interrupted"]

# OpenCode fails the turn at the third cut-off reply in a row.
_ATTEMPTS: dict[AskKind, int] = {"fold": 3, "squash": 3, "handoff": 2}
_BACK_OFF_STEPS = 10


class Phase(Enum):
    NONE = auto()
    URGED = auto()  # OpenCode has compacted by itself, and will again at every step until a fold comes
    WANTED = auto()
    SENT = auto()
    BACKING_OFF = auto()


class Event(Enum):
    COMMAND = auto()  # the user wants a summary
    DUE = auto()  # the planner wants one
    NOT_DUE = auto()
    SEND = auto()
    SUMMARY = auto()  # the model may also write one unasked
    MISS = auto()
    LAST_MISS = auto()
    CANCEL = auto()
    RESTED = auto()
    NATIVE_COMPACTION = auto()


# An event that is not listed cannot happen in that phase.
TRANSITIONS: dict[Phase, dict[Event, Phase]] = {
    Phase.NONE: {
        Event.COMMAND: Phase.WANTED,
        Event.DUE: Phase.WANTED,
        Event.NOT_DUE: Phase.NONE,
        Event.SUMMARY: Phase.NONE,
        Event.NATIVE_COMPACTION: Phase.URGED,
    },
    Phase.URGED: {
        Event.COMMAND: Phase.WANTED,
        Event.DUE: Phase.WANTED,
        Event.NOT_DUE: Phase.URGED,
        Event.SUMMARY: Phase.NONE,
        Event.NATIVE_COMPACTION: Phase.NONE,  # no fold came, so the guard makes room
    },
    Phase.WANTED: {
        Event.COMMAND: Phase.WANTED,
        Event.DUE: Phase.WANTED,
        Event.NOT_DUE: Phase.NONE,
        Event.SEND: Phase.SENT,
        Event.SUMMARY: Phase.NONE,
        Event.CANCEL: Phase.NONE,
        Event.NATIVE_COMPACTION: Phase.WANTED,
    },
    Phase.SENT: {
        Event.COMMAND: Phase.WANTED,
        Event.DUE: Phase.WANTED,  # the request is being made again
        Event.NOT_DUE: Phase.NONE,
        Event.SEND: Phase.SENT,
        Event.SUMMARY: Phase.NONE,
        Event.MISS: Phase.WANTED,
        Event.LAST_MISS: Phase.BACKING_OFF,
        Event.CANCEL: Phase.NONE,
        Event.NATIVE_COMPACTION: Phase.SENT,
    },
    Phase.BACKING_OFF: {
        Event.COMMAND: Phase.WANTED,
        Event.NOT_DUE: Phase.BACKING_OFF,
        Event.SUMMARY: Phase.NONE,
        Event.RESTED: Phase.NONE,
        Event.NATIVE_COMPACTION: Phase.BACKING_OFF,
    },
}


class Effect(Enum):
    """What the engine does for a move, in the order given."""

    WAKE = auto()  # start a turn of Foldline's, for a summary
    WAKE_TO_COMMIT = auto()
    RESUME = auto()  # go on with the user's work
    COMMIT = auto()  # have OpenCode store the waiting cuts as a checkpoint
    REPORT = auto()  # tell the user the new size. This also keeps the checkpoint from being the newest row
    REMEMBER = auto()  # store the user's pins and policy in the session
    HALT = auto()
    MAKE_ROOM = auto()


@dataclass(frozen=True, slots=True)
class Ask:
    kind: AskKind
    instruction: str = ""
    blocks: tuple[str, ...] = ()  # ids of the range that the user picked
    command: str = ""  # the id of the user's, if they asked
    sent_at: int | None = None  # the newest row when the last request carried it
    attempts: int = 0
    takes_text: bool = False  # that request said how to mark a summary that comes as text
    urged: bool = False


@dataclass(frozen=True, slots=True)
class Turn:
    phase: Phase = Phase.NONE
    ask: Ask | None = None  # while it is wanted or sent
    backs_off_until: int = 0  # a step
    # Commands that are carried out but not yet stored in the session, each with what its user is then told.
    unconfirmed: dict[str, str] = field(default_factory=dict)

    @property
    def commanded(self) -> bool:
        return self.ask is not None and bool(self.ask.command)

    @property
    def urged(self) -> bool:
        return self.phase is Phase.URGED or (self.ask is not None and self.ask.urged)

    def after(self, event: Event, ask: Ask | None = None) -> "Turn":
        phase = TRANSITIONS[self.phase][event]
        until = self.backs_off_until if phase is Phase.BACKING_OFF else 0
        return Turn(phase, ask if phase in (Phase.WANTED, Phase.SENT) else None, until, self.unconfirmed)


@dataclass(frozen=True, slots=True)
class Situation:
    """What the machine needs to know of the session."""

    foldlines_turn: bool = False
    subagent: bool = False
    cut_waiting: bool = False
    ends_at_checkpoint: bool = False  # OpenCode refuses a compaction that directly follows another
    woken_to_commit: bool = False


@dataclass(frozen=True, slots=True)
class Move:
    turn: Turn
    effects: tuple[Effect, ...] = ()
    done: Mapping[str, str] = field(default_factory=dict)  # commands, each with what its user is told
    failed: Mapping[str, str] = field(default_factory=dict)


# The user's commands


def check_free(turn: Turn, working: bool) -> None:
    """A change to the blocks would come between an ask and its answer."""
    if turn.ask and (working or turn.commanded):
        raise FoldlineError(f"A {turn.ask.kind} is already under way. Try again when it is done.")


def command_summary(turn: Turn, ask: Ask, working: bool) -> Move:
    check_free(turn, working)
    return Move(turn.after(Event.COMMAND, ask), () if working else (Effect.WAKE,))


def command_change(turn: Turn, now: Situation, command: str, outcome: str, cuts: bool, working: bool) -> Move:
    """The user is told only once the change is in the session, so that a fork or an export made next has it."""
    effects: tuple[Effect, ...] = () if cuts else (Effect.REMEMBER,)
    if not working and now.cut_waiting:  # this command's cut, or one that an interrupt has left
        effects += _commit_while_idle(now)
    elif cuts:
        effects += (Effect.COMMIT,)
    return Move(replace(turn, unconfirmed={**turn.unconfirmed, command: outcome}), effects)


def _commit_while_idle(now: Situation) -> tuple[Effect, ...]:
    return (Effect.WAKE_TO_COMMIT,) if now.ends_at_checkpoint else (Effect.REPORT, Effect.COMMIT)


def confirm(turn: Turn) -> Move:
    return Move(replace(turn, unconfirmed={}), done=turn.unconfirmed) if turn.unconfirmed else Move(turn)


def cancel(turn: Turn, why: str) -> Move:
    if turn.ask is None:
        return Move(turn)
    return Move(turn.after(Event.CANCEL), failed={turn.ask.command: why} if turn.commanded else {})


# A step


def rest(turn: Turn, step: int) -> Turn:
    rested = turn.phase is Phase.BACKING_OFF and step >= turn.backs_off_until
    return turn.after(Event.RESTED) if rested else turn


def plan(turn: Turn, due: AskKind | None) -> Turn:
    """Takes up what the planner wants. It never displaces what the user wants."""
    if turn.commanded:
        return turn
    if due is None:
        return turn if turn.ask is None else turn.after(Event.NOT_DUE)
    attempts = turn.ask.attempts if turn.ask and turn.ask.kind == due else 0
    return turn.after(Event.DUE, Ask(due, attempts=attempts, urged=turn.urged))


def send(turn: Turn, ask: Ask, seq: int) -> Turn:
    return turn.after(Event.SEND, replace(ask, sent_at=seq))


def before_request(turn: Turn, now: Situation, asking: bool, on_trial: bool) -> Move:
    """The last word on a step. With `Effect.HALT`, no request goes out."""
    if now.foldlines_turn and not asking:
        saving = (Effect.COMMIT, Effect.REPORT) if now.cut_waiting and now.woken_to_commit else ()
        return Move(turn, (*saving, Effect.HALT))
    if now.cut_waiting:
        # A checkpoint would come between this request and the judging of its answer.
        return Move(turn, () if asking or on_trial else (Effect.COMMIT,))
    return Move(turn) if now.foldlines_turn else confirm(turn)


def summarized(turn: Turn, outcome: str) -> Turn:
    command = {turn.ask.command: outcome} if turn.ask and turn.commanded else {}
    return replace(turn.after(Event.SUMMARY), unconfirmed={**turn.unconfirmed, **command})


def after_tool(turn: Turn, now: Situation) -> Move:
    """The summary came as a tool call, so a step follows. In Foldline's turn, the report is what stops it."""
    return Move(turn, (Effect.COMMIT, Effect.REPORT) if now.foldlines_turn else (Effect.COMMIT,))


def missed(turn: Turn, ask: Ask, step: int) -> Move:
    attempts = ask.attempts + 1
    if attempts < _ATTEMPTS[ask.kind]:
        return Move(turn.after(Event.MISS, replace(ask, sent_at=None, attempts=attempts)))
    why = f"The model gave no usable summary in {attempts} attempts. Nothing was changed."
    resting = replace(turn.after(Event.LAST_MISS), backs_off_until=step + _BACK_OFF_STEPS)
    return Move(resting, failed={ask.command: why} if ask.command else {})


def native_compaction(turn: Turn) -> Move:
    """OpenCode's own auto-compaction was left on. If no fold has come since it last ran, none can be waited for."""
    hopeless = turn.urged or turn.phase is Phase.BACKING_OFF
    ask = turn.ask and replace(turn.ask, urged=not turn.urged)
    return Move(turn.after(Event.NATIVE_COMPACTION, ask), (Effect.MAKE_ROOM,) if hopeless else ())


# The end of a turn


def before_idle(turn: Turn, now: Situation, resumes: bool) -> Move:
    """`resumes`: the last reply answered Foldline and not the user, and their work is to go on."""
    commit = (Effect.COMMIT,) if now.cut_waiting and not now.ends_at_checkpoint else ()
    if resumes and not now.foldlines_turn:
        return Move(turn, (*commit, Effect.RESUME))
    if now.subagent and not now.foldlines_turn:  # stopping it after the summary would cost its parent the answer
        return replace(cancel(turn, "The subagent finished before it could be asked for the summary."), effects=commit)
    return Move(turn, (*commit, Effect.WAKE) if turn.commanded else commit)


def after_turn(turn: Turn, now: Situation, ending: Ending, error: str) -> Move:
    if now.cut_waiting and turn.unconfirmed and turn.ask is None and not now.woken_to_commit:
        return Move(turn, _commit_while_idle(now))  # the turn ended before its checkpoint could land
    confirmed = confirm(turn)
    if turn.ask is None or not turn.commanded:
        return confirmed
    if turn.phase is Phase.WANTED and not turn.ask.attempts and ending != "failed":
        return replace(confirmed, effects=(Effect.WAKE,))
    why = f"No summary came: {error or 'the turn was interrupted'}."
    return replace(cancel(confirmed.turn, why), done=confirmed.done)


def after_restart(turn: Turn, command: str, working: bool, host_stopped: bool) -> Move:
    """For a command that was running when its engine died."""
    if command in turn.unconfirmed:
        others = {name: outcome for name, outcome in turn.unconfirmed.items() if name != command}
        return Move(replace(turn, unconfirmed=others), done={command: turn.unconfirmed[command]})
    if turn.ask is None or turn.ask.command != command:
        why = "The engine stopped while it had this command. Check the session, and try again."
        return Move(turn, failed={command: why})
    if host_stopped:
        return cancel(turn, "OpenCode stopped before the summary came. Nothing was changed.")
    return Move(turn, () if working else (Effect.WAKE,))
