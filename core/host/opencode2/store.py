"""OpenCode 2's tables. Only sessions, their messages and the model catalogue are ever selected, never credentials."""

import json
from base64 import b64encode
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from foldline.core.host.api import SessionInfo, UnknownFormat, Waiting
from foldline.core.host.base import BaseHost
from foldline.core.host.opencode1.store import checkpoint_of, has_tables
from foldline.core.host.opencode2.decode import COUNTED_AS, TYPES, row_of
from foldline.core.host.rows import END, Charge, ChargeKind, Compaction, Response, Row
from foldline.core.host.sqlite import Sqlite
from foldline.core.host.stored import MALFORMED, parse, session_of
from foldline.core.policy.refs import RefKind
from foldline.core.policy.tally import Usage

_SESSION = """SELECT id, title, directory, parent_id, fork_session_id, model, revert, time_created,
    max(time_updated, coalesce(time_suspended, 0), coalesce(time_idle, 0), coalesce(time_viewed, 0)) AS active,
    time_suspended IS NOT NULL FROM session_v2"""  # OpenCode sets that for as long as a turn runs
_PARTS = """(SELECT '[' || group_concat(data) || ']' FROM
    (SELECT data FROM session_part WHERE message_id = session_message.id ORDER BY ordinal))"""
_CHARGES = """SELECT seq, type, CASE WHEN type IN ('assistant', 'compaction') THEN json_extract(data,
    '$.tokens.input', '$.tokens.cache.read', '$.tokens.cache.write', '$.cost', '$.status', '$.metadata.foldline.change')
    END FROM session_message WHERE session_id = ? AND seq > ? AND seq < ? ORDER BY seq"""
_ENDS_A_STEP = ("assistant", "user", "synthetic", "idle", "compaction")
_FREE = Usage()


class Store(BaseHost):
    def __init__(self, sql: Sqlite) -> None:
        super().__init__(sql)
        self._parts = _PARTS if sql.has_table("session_part") else "NULL"  # OpenCode 2.1 has no such table
        self._select = (
            f"SELECT id, seq, type, time_created, data, {self._parts} FROM session_message WHERE session_id = ?"
        )
        sql.all(f"{_SESSION} LIMIT 0")
        sql.all(f"{self._select} LIMIT 0", "")
        self._upgraded = has_tables(sql)

    def _sessions(self, condition: str, *values: object) -> list[SessionInfo]:
        return [session_of(*row) for row in self._sql.all(f"{_SESSION} {condition}", *values)]

    def last_written(self, session: str) -> float:
        sql = "SELECT time_created FROM session_message WHERE session_id = ? ORDER BY seq DESC LIMIT 1"
        return (self._sql.value(sql, session) or 0) / 1e3

    def forks_of(self, session: str) -> list[str]:
        return [fork for (fork,) in self._sql.all("SELECT id FROM session_v2 WHERE fork_session_id = ?", session)]

    def forked_at(self, info: SessionInfo) -> int:
        # OpenCode ends the id of each copy with its seq. Their times decide only without that: the clock may step.
        sql = """SELECT coalesce(
            max(seq) FILTER (WHERE id GLOB 'msg_*_' || seq), max(seq) FILTER (WHERE time_created < ?)
        ) FROM session_message WHERE session_id = ?"""
        return int(self._sql.value(sql, round(info.created * 1_000), info.id) or 0) if info.fork_of else 0

    def inbox(self, session: str) -> list[Waiting]:
        sql = "SELECT id, delivery FROM session_inbox WHERE session_id = ? AND type IN ('user', 'synthetic')"
        return [Waiting(message, delivery == "queue") for message, delivery in self._sql.all(sql, session)]

    def waiting_notes(self, session: str) -> list[str]:
        sql = "SELECT json_extract(payload, '$.text') FROM session_inbox WHERE session_id = ? AND type = 'synthetic'"
        return [text or "" for (text,) in self._sql.all(sql, session)]

    def remembered(self, session: str) -> Any:
        sql = "SELECT json_extract(metadata, '$.foldline') FROM session_v2 WHERE id = ? AND json_valid(metadata)"
        return json.loads(self._sql.value(sql, session) or "null")

    def rows(self, session: str, after: int = -1, before: int = END) -> Iterator[Row]:
        for stored in self._sql.each(f"{self._select} AND seq > ? AND seq < ? ORDER BY seq", session, after, before):
            row = self._decode(*stored)
            # A crash leaves a row unfinished for good, and later ones then follow it.
            if _is_unfinished(row) and self._find(session, _ENDS_A_STEP, after=row.seq) is None:
                return
            yield row

    def row(self, session: str, seq: int) -> Row | None:
        found = self._sql.all(f"{self._select} AND seq = ?", session, seq)
        return self._decode(*found[0]) if found else None

    def _decode(self, message: str, seq: int, kind: str, created: int, text: str, parts: str | None) -> Row:
        try:
            data = parse(text)
            if parts:
                data["content"] = parse(parts)
            if '"media:' in text or '"media:' in (parts or ""):
                self._load_blobs(kind, data)
            row = row_of(message, seq, kind, created / 1e3, data)
            if self._upgraded and isinstance(row, Compaction) and row.stored is None:
                # The upgrade from 1.x keeps a checkpoint's id and summary. Foldline's part is still in the old tables.
                stored = checkpoint_of(self._sql, message)
                return msgspec.structs.replace(row, stored=stored, messages=[], upgraded=True) if stored else row
            return row
        except MALFORMED as error:
            raise UnknownFormat(f"message {message}") from error

    def _load_blobs(self, kind: str, data: dict[str, Any]) -> None:
        """With `experimental.media_blob`, a row only names its files. This puts their content back."""
        states = [part["state"] for part in data.get("content", ()) if "state" in part]
        for file in [*data.get("files", ()), *(item for state in states for item in state.get("content") or ())]:
            if file.get("uri", "").startswith("media:"):
                blob = self._sql.value("SELECT data FROM blob WHERE hash = ?", file["uri"].removeprefix("media:"))
                encoded = b64encode(blob or b"").decode()
                file.update(
                    {"uri": f"data:{file['mime']};base64,{encoded}"} if kind == "assistant" else {"data": encoded}
                )

    def _find(
        self, session: str, types: Sequence[str], after: int = -1, before: int = END, skip: int = 0
    ) -> int | None:
        """Where a row of these types is, from the index alone."""
        sql = f"""SELECT seq FROM session_message INDEXED BY session_message_session_type_seq_idx
            WHERE session_id = ? AND type IN ({",".join("?" * len(types))}) AND seq > ? AND seq < ?
            ORDER BY seq LIMIT 1 OFFSET ?"""
        seq: int | None = self._sql.value(sql, session, *types, after, before, skip)
        return seq

    def has_row(self, session: str, seq: int) -> bool:
        return bool(self._sql.all("SELECT 1 FROM session_message WHERE session_id = ? AND seq = ?", session, seq))

    def seq_of(self, message: str) -> int | None:
        seq: int | None = self._sql.value("SELECT seq FROM session_message WHERE id = ?", message)
        return seq

    def positions(self, session: str, after: int, before: int) -> dict[str, int]:
        sql = "SELECT id, seq FROM session_message WHERE session_id = ? AND seq > ? AND seq < ?"
        return dict(self._sql.all(sql, session, after, before))

    def nth(self, session: str, kind: RefKind, number: int, before: int = END) -> Row | None:
        seq = self._find(session, TYPES[kind], before=before, skip=number - 1) if number > 0 else None
        return None if seq is None else self.row(session, seq)

    def counts(self, session: str, before: int = END) -> dict[RefKind, int]:
        sql = "SELECT type, count(*) FROM session_message WHERE session_id = ? AND +seq < ? GROUP BY type"
        by_type = dict(self._sql.all(sql, session, before))
        return {kind: sum(by_type.get(name, 0) for name in TYPES.get(kind, ())) for kind in RefKind}

    def next_response(self, session: str, after: int, before: int, known: Response | None = None) -> Response | None:
        seq = self._find(session, TYPES[RefKind.STEP], after, before)
        row = None if seq is None else known if known and known.seq == seq else self.row(session, seq)
        return row if isinstance(row, Response) else None

    def last_compaction(self, session: str, before: int = END) -> int | None:
        sql = "SELECT max(seq) FROM session_message WHERE session_id = ? AND type = 'compaction' AND seq < ?"
        seq: int | None = self._sql.value(sql, session, before)
        return seq

    def charges(self, session: str, after: int, before: int) -> Iterator[Charge]:
        for seq, kind, facts in self._sql.all(_CHARGES, session, after, before):
            if facts is None:
                yield Charge(seq, "other", _FREE, 0, None)
                continue
            fresh, read, written, cost, status, change = parse(facts)
            usage = Usage(int(fresh or 0), 0, int(read or 0), int(written or 0))
            ended: ChargeKind = "checkpoint" if status == "completed" else "other"
            yield Charge(seq, "step" if kind == "assistant" else ended, usage, cost or 0, change)

    def _raw_rows(self, session: str, before: int) -> Iterator[tuple[int, RefKind, bytes]]:
        sql = f"""SELECT seq, type, CAST(iif(type = 'compaction', '', data || coalesce({self._parts}, '')) AS BLOB)
            FROM session_message WHERE session_id = ? AND seq < ? ORDER BY seq"""
        rows = self._sql.each(sql, session, before)
        return ((seq, COUNTED_AS[kind], raw) for seq, kind, raw in rows if kind in COUNTED_AS)


def _is_unfinished(row: Row) -> bool:
    return (isinstance(row, Response) and not row.complete) or (isinstance(row, Compaction) and row.status == "running")
