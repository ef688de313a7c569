"""Whose turn it is: the user's, or one that runs only because of Foldline. It follows from a session's rows alone.

OpenCode calls the model for any message that reaches a session, Foldline's notices included. In a turn of its own,
Foldline therefore stops the session before a request goes out, unless the user wants a summary.
"""

from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto

import msgspec

_REMEMBERED_INPUTS = 16


class Owner(StrEnum):
    NOBODY = "nobody"  # the last turn has ended
    USER = "user"  # some input is waiting for its answer
    ANSWERED = "answered"  # the user's turn, and it has had its answer
    FOLDLINE = "foldline"


class Seen(Enum):
    INPUT = auto()  # a prompt, or anything else that would have woken the session
    WORK = auto()  # a response that calls tools, breaks off or is a summary
    ANSWER = auto()
    NOTICE = auto()  # Foldline's, with some input since it was posted
    IDLE_NOTICE = auto()  # Foldline's, with none
    RESUME = auto()  # Foldline's, to go on with the user's work
    END = auto()


# What is not listed leaves the owner as it is.
TRANSITIONS: dict[Owner, dict[Seen, Owner]] = {
    Owner.NOBODY: {
        Seen.INPUT: Owner.USER,
        Seen.WORK: Owner.USER,
        Seen.ANSWER: Owner.ANSWERED,
        Seen.NOTICE: Owner.FOLDLINE,
        Seen.IDLE_NOTICE: Owner.FOLDLINE,
        Seen.RESUME: Owner.USER,
    },
    Owner.USER: {
        Seen.ANSWER: Owner.ANSWERED,
        Seen.IDLE_NOTICE: Owner.FOLDLINE,
        Seen.END: Owner.NOBODY,
    },
    Owner.ANSWERED: {
        Seen.INPUT: Owner.USER,
        Seen.WORK: Owner.USER,
        Seen.NOTICE: Owner.FOLDLINE,
        Seen.IDLE_NOTICE: Owner.FOLDLINE,
        Seen.RESUME: Owner.USER,
        Seen.END: Owner.NOBODY,
    },
    Owner.FOLDLINE: {
        Seen.INPUT: Owner.USER,
        Seen.RESUME: Owner.USER,
        Seen.END: Owner.NOBODY,
    },
}


class NoticeFacts(msgspec.Struct, frozen=True, omit_defaults=True):
    """What Foldline knew when it posted a notice. The notice keeps it, so it outlives the engine."""

    idle_at: int | None = None  # the newest row, if the session had nothing to do
    inbox: tuple[str, ...] | None = None  # if Foldline then woke it: the input that was lying in the inbox
    resumes: bool = False
    commits: bool = False  # it was posted so that a checkpoint can follow it


@dataclass(slots=True)
class Ownership:
    owner: Owner = Owner.USER  # a checkpoint may come in the middle of the user's turn
    ended: Owner = Owner.NOBODY  # whose the last turn was when it ended
    notice: str = ""  # the id of the newest
    commits: bool = False  # as that notice says
    # Input that lay in the inbox when Foldline woke the session. It would not have run: the user may have stopped it.
    left_over: tuple[str, ...] = ()
    own_calls: list[str] = field(default_factory=list)  # refs of the steps that called tools in Foldline's turns
    inputs: list[tuple[int, str]] = field(default_factory=list)  # the newest, as rows and ids

    @property
    def is_foldlines(self) -> bool:
        return self.owner is Owner.FOLDLINE

    @property
    def was_foldlines(self) -> bool:
        """Of the turn that has just ended. Not every OpenCode stores a row for that."""
        return (self.ended if self.owner is Owner.NOBODY else self.owner) is Owner.FOLDLINE

    def see(self, seen: Seen) -> None:
        self.ended = self.owner if seen is Seen.END else self.ended
        self.owner = TRANSITIONS[self.owner].get(seen, self.owner)

    def see_input(self, seq: int, message: str) -> None:
        if not (self.is_foldlines and message in self.left_over):
            self.inputs = [*self.inputs[1 - _REMEMBERED_INPUTS :], (seq, message)]
            self.see(Seen.INPUT)

    def see_response(self, ref: str, answer: bool, calls: bool) -> None:
        if calls and self.is_foldlines:
            self.own_calls.append(ref)
        self.see(Seen.ANSWER if answer else Seen.WORK)

    def see_notice(self, message: str, facts: NoticeFacts) -> None:
        self.notice, self.commits = message, facts.commits
        self.left_over = self.left_over if facts.inbox is None else facts.inbox
        idle_at, old = facts.idle_at, facts.inbox or ()
        idle = idle_at is not None and all(seq <= idle_at or name in old for seq, name in self.inputs)
        self.see(Seen.RESUME if facts.resumes else Seen.IDLE_NOTICE if idle else Seen.NOTICE)
