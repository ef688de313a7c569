"""OpenCode 1.x's tables. Only sessions, their messages and parts are ever selected, never credentials."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from foldline.core.host.api import SessionInfo, UnknownFormat, Waiting
from foldline.core.host.base import BaseHost
from foldline.core.host.opencode1.decode import Json, compaction_of, own_data, row_of
from foldline.core.host.opencode1.index import COUNTED_AS, PER_MILLISECOND, Index, Slot
from foldline.core.host.rows import END, Charge, Response, Row
from foldline.core.host.sqlite import Sqlite
from foldline.core.host.stored import MALFORMED, parse, session_of, usage_of
from foldline.core.policy.refs import RefKind
from foldline.core.policy.tally import Usage

_INDEXED_SESSIONS = 64
_BETWEEN_STEPS_MS = 10_000  # at most, even where OpenCode loads a very long history
_NEWEST = "FROM message WHERE session_id = session.id ORDER BY time_created DESC, id DESC LIMIT 1"
# No flag says that a session is at work. It is while a response is unfinished, or one is about to follow.
_BUSY = f"""SELECT CASE
    WHEN json_extract(data, '$.role') = 'assistant' AND json_extract(data, '$.time.completed') IS NULL THEN 1
    WHEN ? - coalesce(json_extract(data, '$.time.completed'), time_created) NOT BETWEEN 0 AND {_BETWEEN_STEPS_MS} THEN 0
    WHEN json_extract(data, '$.role') = 'user' THEN NOT EXISTS (SELECT 1 FROM part WHERE message_id = message.id
        AND json_type(part.data, '$.metadata.foldline') IS NOT NULL)
    ELSE json_extract(data, '$.finish') IN ('tool-calls', 'unknown') AND json_type(data, '$.error') IS NULL
    END {_NEWEST}"""
_SESSION = f"""SELECT id, title, directory, parent_id, NULL, model, revert, time_created,
    max(time_updated, coalesce((SELECT time_updated {_NEWEST}), 0)) AS active, ({_BUSY}) FROM session"""
_PARTS = """(SELECT '[' || coalesce(group_concat(data), '') || ']' FROM
    (SELECT data FROM part WHERE message_id = message.id ORDER BY id))"""
_FORK_TITLE = "* (fork #[0-9]*)"
# A fork records no origin, but its copies keep their times. The oldest session with its last copy made that message.
_ORIGIN = """SELECT origin.id FROM session AS fork JOIN session AS origin
    ON origin.directory = fork.directory AND origin.time_created < fork.time_created
    WHERE fork.id = ? AND fork.title GLOB ? AND EXISTS (SELECT 1 FROM message WHERE session_id = origin.id
        AND time_created = (SELECT max(time_created) FROM message
            WHERE session_id = fork.id AND time_created < fork.time_created))
    ORDER BY origin.time_created LIMIT 1"""
_CHARGE = "json_extract(data, '$.tokens', '$.cost')"


def has_tables(sql: Sqlite) -> bool:
    return all(map(sql.has_table, ("session", "message", "part")))


def checkpoint_of(sql: Sqlite, message: str) -> Json | None:
    """Foldline's part of a checkpoint, if the message is one."""
    return own_data(parse(sql.value(f"SELECT {_PARTS} FROM message WHERE id = ?", message) or "[]"))


class Store(BaseHost):
    def __init__(self, sql: Sqlite) -> None:
        super().__init__(sql)
        self._indexes: dict[str, tuple[object, Index]] = {}
        self._origins: dict[str, str] = {}
        self._sessions("LIMIT 0")

    def _sessions(self, condition: str, *values: object) -> list[SessionInfo]:
        found = (session_of(*row) for row in self._sql.all(f"{_SESSION} {condition}", time.time() * 1e3, *values))
        return [replace(info, fork_of=self._origin(info.id)) if "(fork #" in info.title else info for info in found]

    def _origin(self, fork: str) -> str | None:
        if fork not in self._origins and (origin := self._sql.value(_ORIGIN, fork, _FORK_TITLE)):
            self._origins[fork] = origin
        return self._origins.get(fork)

    def last_written(self, session: str) -> float:
        return (self._sql.value("SELECT max(time_created) FROM message WHERE session_id = ?", session) or 0) / 1e3

    def forks_of(self, session: str) -> list[str]:
        sql = """SELECT fork.id FROM session AS fork JOIN session AS origin ON origin.id = ?
            WHERE fork.project_id = origin.project_id AND fork.time_created > origin.time_created
            AND fork.title GLOB ?"""
        return [fork for (fork,) in self._sql.all(sql, session, _FORK_TITLE) if self._origin(fork) == session]

    def forked_at(self, info: SessionInfo) -> int:
        last = self._index(info.id).before(round(info.created * 1e3) * PER_MILLISECOND) if info.fork_of else None
        return last.seq if last else 0

    def inbox(self, session: str) -> list[Waiting]:
        index = self._index(session)
        return [Waiting(slot.id, False) for slot in index.slots[index.settled :] if slot.kind in ("user", "note")]

    def remembered(self, session: str) -> Any:
        sql = "SELECT json_extract(metadata, '$.foldline') FROM session WHERE id = ? AND json_valid(metadata)"
        return json.loads(self._sql.value(sql, session) or "null")

    def _index(self, session: str) -> Index:
        version = self._sql.version()
        seen, index = self._indexes.get(session) or (None, Index())
        if seen == version:
            return index
        index = index.refreshed(self._sql, session)
        self._indexes[session] = version, index
        for oldest in list(self._indexes)[:-_INDEXED_SESSIONS]:
            with suppress(KeyError):  # another thread may be doing the same
                del self._indexes[oldest]
        return index

    def _select(self, columns: str, session: str, slots: Sequence[Slot]) -> Iterator[tuple[Slot, Any]]:
        """One query for a run of slots. A message that is not among them is newer than the index."""
        sql = f"""SELECT id, {columns} FROM message WHERE session_id = ? AND time_created BETWEEN ? AND ?
            ORDER BY time_created, id"""
        wanted = {slot.id: slot for slot in slots}
        for message, *values in self._sql.each(sql, session, slots[0].time, slots[-1].time) if slots else ():
            if slot := wanted.get(message):
                yield slot, values

    def rows(self, session: str, after: int = -1, before: int = END) -> Iterator[Row]:
        index = self._index(session)
        slots = index.slots[index.place(after + 1) : min(index.place(before), index.settled)]
        return (self._decode(session, slot, *texts) for slot, texts in self._select(f"data, {_PARTS}", session, slots))

    def row(self, session: str, seq: int) -> Row | None:
        slot = self._index(session).at(seq)
        found = self._sql.all(f"SELECT data, {_PARTS} FROM message WHERE id = ?", slot.id) if slot else []
        return self._decode(session, slot, *found[0]) if slot and found else None

    def _decode(self, session: str, slot: Slot, info: str, stored: str) -> Row:
        try:
            parts = parse(stored)
            if slot.kind != "compaction":
                return row_of(slot, parse(info), parts)
            tail = next((part.get("tail_start_id") for part in parts if part["type"] == "compaction"), None)
            return compaction_of(slot, parts, self._summary(session, slot), self.seq_of(tail) if tail else None)
        except MALFORMED as error:
            raise UnknownFormat(f"message {slot.id}") from error

    def _summary(self, session: str, compaction: Slot) -> tuple[Json, list[Json]] | None:
        sql = f"""SELECT data, {_PARTS} FROM message WHERE session_id = ? AND time_created >= ?
            AND json_extract(data, '$.role') = 'assistant' AND (time_created > ? OR id > ?)
            ORDER BY time_created, id LIMIT 1"""
        for text, parts in self._sql.all(sql, session, compaction.time, compaction.time, compaction.id):
            if (info := parse(text)).get("summary") and info.get("parentID") == compaction.id:
                return info, parse(parts)
        return None

    def has_row(self, session: str, seq: int) -> bool:
        return self._index(session).at(seq) is not None

    def seq_of(self, message: str) -> int | None:
        for session, created in self._sql.all("SELECT session_id, time_created FROM message WHERE id = ?", message):
            index = self._index(session)
            later = range(index.place(created * PER_MILLISECOND), len(index.slots))
            return next((index.slots[at].seq for at in later if index.slots[at].id == message), None)
        return None

    def positions(self, session: str, after: int, before: int) -> dict[str, int]:
        return {slot.id: slot.seq for slot in self._index(session).between(after, before)}

    def nth(self, session: str, kind: RefKind, number: int, before: int = END) -> Row | None:
        slot = self._index(session).nth(kind, number)
        return self.row(session, slot.seq) if slot and slot.seq < before else None

    def counts(self, session: str, before: int = END) -> dict[RefKind, int]:
        return self._index(session).counts(before)

    def next_response(self, session: str, after: int, before: int, known: Response | None = None) -> Response | None:
        index = self._index(session)
        slot = index.nth(RefKind.STEP, index.counts(after + 1)[RefKind.STEP] + 1)
        if slot is None or slot.seq >= before or not slot.complete:
            return None
        row = known if known and known.seq == slot.seq and known.complete else self.row(session, slot.seq)
        return row if isinstance(row, Response) else None

    def last_compaction(self, session: str, before: int = END) -> int | None:
        slot = self._index(session).before(before)
        return slot.compaction if slot else None

    def charges(self, session: str, after: int, before: int) -> Iterator[Charge]:
        index = self._index(session)
        steps = index.counts(END)[RefKind.STEP]
        for slot, (facts,) in self._select(_CHARGE, session, index.between(after, before)):
            if slot.kind == "assistant" and not slot.complete and slot.counts[0] == steps:
                return  # it has called `compress`, and its checkpoint has come before its bill
            tokens, cost = parse(facts)
            if slot.kind == "compaction":
                own = checkpoint_of(self._sql, slot.id) or {}
                yield Charge(slot.seq, "checkpoint", Usage(), 0, own.get("change"))
            else:
                usage = usage_of(tokens or {})
                yield Charge(slot.seq, "step" if slot.kind == "assistant" else "other", usage, cost or 0, None)

    def _raw_rows(self, session: str, before: int) -> Iterator[tuple[int, RefKind, bytes]]:
        slots = self._index(session).between(-1, before)
        for slot, (raw,) in self._select(f"CAST({_PARTS} AS BLOB)", session, slots):
            if counted := COUNTED_AS.get(slot.kind):
                yield slot.seq, counted, b"" if slot.kind == "compaction" else raw
