"""What went wrong for the user, judged from the requests that the model received."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from tests.harness.request import Request
from tests.harness.script import Script

_BLOCK = re.compile(r"^\[b\d+\] (.*\n.*)", re.MULTILINE)  # its topic, and the steps that it covers


class Kind(StrEnum):
    FAILED = "failed"
    LOST = "lost an answer"
    UNASKED = "made an unasked request"
    ILLEGAL = "sent an illegal request"
    TOO_LARGE = "sent more than the listed window"

    @property
    def is_refusal(self) -> bool:
        """The turn may still go on."""
        return self in (Kind.ILLEGAL, Kind.TOO_LARGE)


@dataclass(frozen=True)
class Harm:
    """Two are equal if they are of one kind and in the same turn."""

    turn: str
    kind: Kind
    detail: str = field(compare=False)

    def __str__(self) -> str:
        return f"{self.turn} {self.kind}: {self.detail}"


@dataclass
class Turn:
    """Work that the user asked for.

    It owns the requests from its start to the next turn's. Those after its answer, or else its end, are unasked.
    """

    name: str
    script: Script
    start: int  # a position in the script's log
    answer: str
    cue: str = ""  # words that its first request must have
    end: int | None = None

    def answered_at(self) -> int | None:
        log = self.script.log
        return next((at for at in range(self.start, len(log)) if self._answers(log[at])), None)

    def _answers(self, request: Request) -> bool:
        return request.reply is not None and request.reply.text == self.answer


def in_requests(turns: Sequence[Turn]) -> Iterator[Harm]:
    for position, turn in enumerate(turns):
        later = (other.start for other in turns[position + 1 :] if other.script is turn.script)
        stop = next(later, len(turn.script.log))
        yield from _refusals(turn, stop)
        yield from _unasked(turn, stop)
        yield from _dropped_answer(turn)


def _refusals(turn: Turn, stop: int) -> Iterator[Harm]:
    for request in turn.script.log[turn.start : stop]:
        if request.ground == "rule":
            yield Harm(turn.name, Kind.ILLEGAL, str(request.refused))
        elif request.ground == "size" and not request.faults.real_limit:
            yield Harm(turn.name, Kind.TOO_LARGE, f"{request.tokens:,} tokens")


def _unasked(turn: Turn, stop: int) -> Iterator[Harm]:
    log, answered = turn.script.log, turn.answered_at()
    over = answered + 1 if answered is not None else stop if turn.end is None else turn.end
    work = [at for at in range(turn.start, stop) if log[at].kind == "step" and not log[at].ask]
    if work and work[0] == turn.start and turn.cue not in log[work[0]].text:
        yield Harm(turn.name, Kind.UNASKED, f"request {work[0] + 1} came before its prompt")
    if late := [at for at in work if at >= over]:
        yield Harm(turn.name, Kind.UNASKED, f"request {late[0] + 1} came after its end")


def _dropped_answer(turn: Turn) -> Iterator[Harm]:
    """Looks at the first accepted step that lacks the answer."""
    if (answered := turn.answered_at()) is None:
        return
    log = turn.script.log
    before = log[answered]
    for at, request in enumerate(log[answered + 1 :], answered + 2):
        if request.refused or request.kind == "title":
            continue
        if request.kind == "summary":
            return  # OpenCode's own compaction covers all that came before it
        if turn.answer.splitlines()[-1] not in request.text:
            # A block that covers the answer is new, and covers the steps before the answer too.
            if not _blocks(request) - _blocks(before) or _calls(request) & _calls(log[answered]):
                yield Harm(turn.name, Kind.LOST, f"request {at} has neither the answer nor a block that covers it")
            return
        before = request


def _blocks(request: Request) -> set[str]:
    return set(_BLOCK.findall(request.text))


def _calls(request: Request) -> set[str]:
    return {call.text for call in request.calls if call.name == "read"}
