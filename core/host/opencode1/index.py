"""The order and kind of a session's messages, which OpenCode 1.x does not store.

A message's position is its time, and then its rank among those of the same millisecond. A fork keeps both, and a
message that follows an undo never takes the position of one that was undone.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Literal, NamedTuple

from foldline.core.host.sqlite import Sqlite
from foldline.core.policy.refs import RefKind

RowKind = Literal["assistant", "summary", "user", "note", "compaction"]
PER_MILLISECOND = 1_024  # few enough for JavaScript to hold any position exactly
COUNTED_AS: dict[RowKind, RefKind] = {
    "assistant": RefKind.STEP,
    "user": RefKind.PROMPT,
    "note": RefKind.NOTE,
    "compaction": RefKind.NOTE,
}
_COUNTED = (RefKind.STEP, RefKind.PROMPT, RefKind.NOTE)
_RECHECKED = 32  # of the newest messages. A checkpoint is put in among these
_IDS = "SELECT id, time_created FROM message WHERE session_id = ? AND time_created >= ? ORDER BY time_created, id"
_KINDS = """SELECT id, time_created, CASE
    WHEN json_extract(data, '$.role') = 'assistant' THEN iif(json_extract(data, '$.summary'), 'summary', 'assistant')
    ELSE (SELECT CASE
        WHEN max(json_extract(part.data, '$.type') = 'compaction' OR json_type(part.data, '$.metadata.foldline.blocks')
            IS NOT NULL) THEN 'compaction'
        WHEN min(json_extract(part.data, '$.synthetic') IS 1 OR json_extract(part.data, '$.ignored') IS 1) THEN 'note'
        ELSE 'user' END FROM part WHERE message_id = message.id)
    END, json_extract(data, '$.time.completed') IS NOT NULL
    FROM message WHERE session_id = ? AND time_created >= ? ORDER BY time_created, id"""


class Slot(NamedTuple):
    seq: int
    id: str
    time: int
    kind: RowKind
    complete: bool  # of a response or a summary
    counts: tuple[int, ...]  # of each kind of ref, up to and including this one
    compaction: int | None  # the position of the newest, up to and including this one


class Index:
    """It never changes. `refreshed` gives a newer one, at a cost that follows what is new."""

    def __init__(self, slots: Sequence[Slot] = ()) -> None:
        self.slots = slots
        self.settled = _settled(slots)  # how many will not change any more

    def refreshed(self, sql: Sqlite, session: str) -> "Index":
        slots = self.slots
        first = self._first_of_its_time(max(self.settled - _RECHECKED, 0))
        found = sql.all(_IDS, session, slots[first].time if first else 0) if slots else []
        kept = first
        for message, _ in found:
            if kept == self.settled or slots[kept].id != message:
                break
            kept += 1
        if kept == first:  # an undo has reached further back
            kept = 0
        kept = self._first_of_its_time(kept - 1) if kept else 0
        grown = list(slots[:kept])
        for message, time, kind, complete in sql.each(_KINDS, session, slots[kept].time if kept else 0):
            grown.append(_after(grown[-1] if grown else None, message, time, kind, bool(complete)))
        return Index(grown)

    def _first_of_its_time(self, index: int) -> int:
        return bisect_left(self.slots, self.slots[index].time, key=lambda slot: slot.time) if self.slots else 0

    def place(self, seq: int) -> int:
        """How many slots come before this position."""
        return bisect_left(self.slots, seq, key=lambda slot: slot.seq)

    def at(self, seq: int) -> Slot | None:
        place = self.place(seq)
        return self.slots[place] if place < len(self.slots) and self.slots[place].seq == seq else None

    def before(self, seq: int) -> Slot | None:
        return self.slots[place - 1] if (place := self.place(seq)) else None

    def between(self, after: int, before: int) -> Sequence[Slot]:
        return self.slots[self.place(after + 1) : self.place(before)]

    def counts(self, before: int) -> dict[RefKind, int]:
        slot = self.before(before)
        return dict.fromkeys(RefKind, 0) | dict(zip(_COUNTED, slot.counts if slot else (), strict=False))

    def nth(self, kind: RefKind, number: int) -> Slot | None:
        column = _COUNTED.index(kind)
        place = bisect_left(self.slots, number, key=lambda slot: slot.counts[column])
        return self.slots[place] if number > 0 and place < len(self.slots) else None


def _after(last: Slot | None, message: str, time: int, kind: RowKind, complete: bool) -> Slot:
    seq, counted = max(time * PER_MILLISECOND, last.seq + 1 if last else 0), COUNTED_AS.get(kind)
    steps, prompts, notes = last.counts if last else (0, 0, 0)
    counts = steps + (counted is RefKind.STEP), prompts + (counted is RefKind.PROMPT), notes + (counted is RefKind.NOTE)
    compaction = seq if kind == "compaction" else last.compaction if last else None
    return Slot(seq, message, time, kind, complete, counts, compaction)


def _settled(slots: Sequence[Slot]) -> int:
    """A user's message is written before its parts, so only a response after it shows that it is whole.

    A response that a crash has left unfinished is settled by the next one.
    """
    for at in reversed(range(len(slots))):
        slot = slots[at]
        if slot.kind == "assistant" or (slot.kind == "summary" and slot.complete):
            return at + slot.complete
    return 0
