"""OpenCode 2's tables. Only sessions, their messages and the model catalogue are ever selected, never credentials."""

import json
from base64 import b64encode
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from foldline.core.errors import FoldlineError
from foldline.core.host.api import Hit, SessionInfo, TooOld, UnknownFormat, Waiting
from foldline.core.host.opencode2.decode import COUNTED_AS, TYPES, parse, row_of, session_of
from foldline.core.host.rows import END, Charge, Compaction, Response, Row
from foldline.core.host.sqlite import Sqlite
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
_NO_TERMS = frozenset[str]()


class Store:
    def __init__(self, path: Path) -> None:
        self._sql = sql = Sqlite(path)
        try:
            if sql.has_table("session") and not sql.has_table("session_v2"):
                raise TooOld("it is from OpenCode 1.x")
            parts = _PARTS if sql.has_table("session_part") else "NULL"  # OpenCode 2.1 has no such table
            self._parts = parts
            self._select = (
                f"SELECT id, seq, type, time_created, data, {parts} FROM session_message WHERE session_id = ?"
            )
            sql.all(f"{_SESSION} LIMIT 0")
            sql.all(f"{self._select} LIMIT 0", "")
        except FoldlineError:
            sql.close()
            raise

    def close(self) -> None:
        self._sql.close()

    def sessions(self) -> list[SessionInfo]:
        return [session_of(*row) for row in self._sql.all(f"{_SESSION} ORDER BY active DESC")]

    def find_session(self, session: str) -> SessionInfo | None:
        return next((session_of(*row) for row in self._sql.all(f"{_SESSION} WHERE id = ?", session)), None)

    def session(self, session: str) -> SessionInfo:
        info = self.find_session(session)
        if info is None:
            raise FoldlineError(f"There is no session {session[:80]!r}. `opencode session list` shows their ids.")
        return info

    def active_session(self, directory: Path) -> SessionInfo | None:
        resolved = directory.resolve()
        inside = next((index for index, up in enumerate(resolved.parents) if (up / ".git").exists()), -1)
        above = () if (resolved / ".git").exists() else resolved.parents[: inside + 1]
        sql = f"{_SESSION} WHERE parent_id IS NULL AND directory IN (?, ?, ?) ORDER BY active DESC LIMIT 1"
        for folder in (directory, *above):
            for row in self._sql.all(sql, str(folder), str(folder.resolve()), folder.resolve().as_posix()):
                return session_of(*row)
        return None

    def forks_of(self, session: str) -> list[str]:
        return [fork for (fork,) in self._sql.all("SELECT id FROM session_v2 WHERE fork_session_id = ?", session)]

    def forked_at(self, info: SessionInfo) -> int:
        # OpenCode ends the id of each copy with its seq. Their times decide only without that: the clock may step.
        sql = """SELECT coalesce(
            max(seq) FILTER (WHERE id GLOB 'msg_*_' || seq), max(seq) FILTER (WHERE time_created < ?)
        ) FROM session_message WHERE session_id = ?"""
        return int(self._sql.value(sql, round(info.created * 1_000), info.id) or 0) if info.fork_of else 0

    def visible_until(self, info: SessionInfo) -> int:
        seq = self.seq_of(info.undone_from) if info.undone_from else None
        return END if seq is None else seq

    def inbox(self, session: str) -> list[Waiting]:
        sql = "SELECT id, delivery FROM session_inbox WHERE session_id = ? AND type IN ('user', 'synthetic')"
        return [Waiting(message, delivery == "queue") for message, delivery in self._sql.all(sql, session)]

    def waiting_notes(self, session: str) -> list[str]:
        sql = "SELECT json_extract(payload, '$.text') FROM session_inbox WHERE session_id = ? AND type = 'synthetic'"
        return [text or "" for (text,) in self._sql.all(sql, session)]

    def remembered(self, session: str) -> Any:
        sql = "SELECT json_extract(metadata, '$.foldline') FROM session_v2 WHERE id = ? AND json_valid(metadata)"
        return json.loads(self._sql.value(sql, session) or "null")

    def catalogued(self, key: str) -> Any:
        """A provider/model's entry in the catalogue that OpenCode has fetched, if it has."""
        provider, _, model = key.replace('"', "").partition("/")
        sql = """SELECT json_extract(body, ?) FROM (SELECT json_extract(value, '$.body') AS body FROM kv
            WHERE key = 'models-dev:v2:catalog') WHERE json_valid(body)"""
        return json.loads(self._sql.value(sql, f'$."{provider}".models."{model}"') or "null")

    def rows(self, session: str, after: int = -1, before: int = END) -> Iterator[Row]:
        for stored in self._sql.each(f"{self._select} AND seq > ? AND seq < ? ORDER BY seq", session, after, before):
            row = self._decode(*stored)
            unfinished = (
                not row.complete
                if isinstance(row, Response)
                else isinstance(row, Compaction) and row.status == "running"
            )
            # A crash leaves a row unfinished for good, and later ones then follow it.
            if unfinished and self._find(session, _ENDS_A_STEP, after=row.seq) is None:
                return
            yield row

    def row(self, session: str, seq: int) -> Row | None:
        return next(
            (self._decode(*stored) for stored in self._sql.all(f"{self._select} AND seq = ?", session, seq)), None
        )

    def _decode(self, message: str, seq: int, kind: str, created: int, text: str, parts: str | None) -> Row:
        try:
            data = parse(text)
            if parts:
                data["content"] = parse(parts)
            if '"media:' in text or '"media:' in (parts or ""):
                self._load_blobs(kind, data)
            return row_of(message, seq, kind, created / 1e3, data)
        except (ValueError, LookupError, TypeError, AttributeError, msgspec.ValidationError) as error:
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

    def compactions(self, session: str, before: int = END) -> Iterator[Compaction]:
        sql = "SELECT max(seq) FROM session_message WHERE session_id = ? AND type = 'compaction' AND seq < ?"
        while (seq := self._sql.value(sql, session, before)) is not None:
            before = seq
            if isinstance(row := self.row(session, seq), Compaction):
                yield row

    def charges(self, session: str, after: int, before: int) -> Iterator[Charge]:
        for seq, kind, facts in self._sql.all(_CHARGES, session, after, before):
            if facts is None:
                yield Charge(seq, "other", _FREE, 0, None)
                continue
            fresh, read, written, cost, status, change = parse(facts)
            usage = Usage(int(fresh or 0), 0, int(read or 0), int(written or 0))
            yield Charge(
                seq,
                "step" if kind == "assistant" else "checkpoint" if status == "completed" else "other",
                usage,
                cost or 0,
                change,
            )

    def scan(self, session: str, terms: Sequence[str], phrase: str, before: int) -> Iterator[Hit]:
        """Rows are matched as raw JSON, where only ASCII is cheap to lower. A checkpoint only repeats other rows."""
        spellings = ((term, spelt) for term in terms for spelt in {term, term.capitalize(), term.upper()})
        needles, whole = {(term, _as_stored(spelt)) for term, spelt in spellings}, _as_stored(phrase)
        sql = f"""SELECT seq, type, CAST(iif(type = 'compaction', '', data || coalesce({self._parts}, '')) AS BLOB)
            FROM session_message WHERE session_id = ? AND seq < ? ORDER BY seq"""
        for seq, kind, raw in self._sql.each(sql, session, before):
            if counted := COUNTED_AS.get(kind):
                text = raw.lower()
                found = [term for term, needle in needles if needle in text]
                yield (
                    Hit(seq, counted, frozenset(found), whole in text) if found else Hit(seq, counted, _NO_TERMS, False)
                )


def _as_stored(text: str) -> bytes:
    return json.dumps(text, ensure_ascii=False)[1:-1].encode(errors="replace").lower()
