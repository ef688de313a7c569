"""OpenCode's store, read-only. Only sessions, their messages and the model catalogue are ever selected."""

import json
import sqlite3
from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from foldline.core.disk import paths
from foldline.core.errors import FoldlineError

END = 2**62  # past every row
_SESSION = """SELECT id, title, directory, parent_id, fork_session_id, model, revert, time_created,
    max(time_updated, coalesce(time_suspended, 0), coalesce(time_idle, 0), coalesce(time_viewed, 0)) AS active,
    time_suspended IS NOT NULL FROM session_v2"""  # OpenCode sets that for as long as a turn runs
_ROW = """SELECT id, seq, type, time_created, data,
    (SELECT '[' || group_concat(data) || ']' FROM
        (SELECT data FROM session_part WHERE message_id = session_message.id ORDER BY ordinal))
    FROM session_message WHERE session_id = ?"""


class NoStore(FoldlineError):
    """OpenCode has not run yet."""


class StoreBusy(FoldlineError):
    """Worth trying again soon."""


class UnknownFormat(FoldlineError):
    def __init__(self, detail: object) -> None:
        super().__init__(
            f"Foldline cannot read OpenCode's store ({detail}). It needs OpenCode 2; "
            "if yours is newer than Foldline, upgrade Foldline."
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


class Row(NamedTuple):
    id: str
    seq: int
    type: str
    time: float
    data: dict[str, Any]


class Waiting(NamedTuple):
    """Input that has not been delivered yet. It keeps its id when it is."""

    id: str
    type: str
    queued: bool  # for after the turn, as opposed to steered into it
    note: str  # the text of a synthetic message


def model_key(ref: dict[str, Any] | None) -> str:
    return f"{ref['providerID']}/{ref['id']}" if ref else ""


class Database:
    """One connection, for one thread at a time."""

    def __init__(self) -> None:
        self._catalogued: dict[str, Any] = {}
        path = paths.database()
        if not path.is_file():
            raise NoStore(f"OpenCode has no data at {path}. Start OpenCode 2 and send a prompt.")
        try:
            uri = f"{path.absolute().as_uri()}?mode=ro"
            self._connection = sqlite3.connect(uri, uri=True, timeout=0.2, check_same_thread=False)
        except sqlite3.Error as error:
            raise FoldlineError(f"Cannot open OpenCode's store at {path}: {error}.") from error
        self._connection.text_factory = lambda raw: raw.decode(errors="replace")
        self.all(f"{_SESSION} LIMIT 0")
        if not self.all("PRAGMA table_info(session_part)"):  # OpenCode 2.1 has none
            self.all("CREATE TEMP VIEW session_part (message_id, ordinal, data) AS SELECT '', 0, '' WHERE 0")
        self.all(f"{_ROW} LIMIT 0", "")

    def close(self) -> None:
        self._connection.close()

    def each(self, sql: str, *values: object) -> Iterator[Any]:
        try:
            yield from self._connection.execute(sql, values)
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_PROTOCOL")):
                raise StoreBusy("OpenCode's store is locked. Try again in a moment.") from error
            raise UnknownFormat(error) from error

    def all(self, sql: str, *values: object) -> list[Any]:
        return list(self.each(sql, *values))

    def value(self, sql: str, *values: object) -> Any:
        rows = self.all(sql, *values)
        return rows[0][0] if rows else None

    def sessions(self) -> list[SessionInfo]:
        """The most recently active first."""
        return [_session(*row) for row in self.all(f"{_SESSION} ORDER BY active DESC")]

    def find_session(self, session: str) -> SessionInfo | None:
        return next((_session(*row) for row in self.all(f"{_SESSION} WHERE id = ?", session)), None)

    def session(self, session: str) -> SessionInfo:
        info = self.find_session(session)
        if info is None:
            raise FoldlineError(f"There is no session {session[:80]!r}. `opencode session list` shows their ids.")
        return info

    def active_session(self, directory: Path) -> SessionInfo | None:
        """The most recently active top-level session of `directory`, or else of the project that it is in."""
        resolved = directory.resolve()
        inside = next((index for index, up in enumerate(resolved.parents) if (up / ".git").exists()), -1)
        above = () if (resolved / ".git").exists() else resolved.parents[: inside + 1]
        sql = f"{_SESSION} WHERE parent_id IS NULL AND directory IN (?, ?, ?) ORDER BY active DESC LIMIT 1"
        for folder in (directory, *above):
            for row in self.all(sql, str(folder), str(folder.resolve()), folder.resolve().as_posix()):
                return _session(*row)
        return None

    def rows(self, session: str, after: int = -1, before: int = END) -> Iterator[Row]:
        found = self.each(f"{_ROW} AND seq > ? AND seq < ? ORDER BY seq", session, after, before)
        return (self._with_blobs(*row) for row in found)

    def row(self, session: str, seq: int) -> Row | None:
        return next((self._with_blobs(*row) for row in self.all(f"{_ROW} AND seq = ?", session, seq)), None)

    def _with_blobs(self, message: str, seq: int, kind: str, created: int, text: str, parts: str | None) -> Row:
        """With `experimental.media_blob`, a row only names its files. This puts their content back."""
        row = _row(message, seq, kind, created, text, parts)
        if '"media:' not in text and '"media:' not in (parts or ""):
            return row
        states = [part["state"] for part in row.data.get("content", ()) if "state" in part]
        for file in [*row.data.get("files", ()), *(item for state in states for item in state.get("content") or ())]:
            if file.get("uri", "").startswith("media:"):
                blob = self.value("SELECT data FROM blob WHERE hash = ?", file["uri"].removeprefix("media:"))
                data = b64encode(blob or b"").decode()
                file.update({"uri": f"data:{file['mime']};base64,{data}"} if kind == "assistant" else {"data": data})
        return row

    def seqs(self, session: str, types: Sequence[str], after: int = -1, before: int = END) -> list[int]:
        """Where rows of these types are, from the index alone."""
        return [seq for (seq,) in self.all(_seqs(types), session, *types, after, before, -1, 0)]

    def nth(self, session: str, types: Sequence[str], number: int, before: int = END) -> Row | None:
        seq = self.value(_seqs(types), session, *types, -1, before, 1, number - 1)
        return None if seq is None or number < 1 else self.row(session, seq)

    def newest(self, session: str, kind: str, before: int = END) -> Iterator[Row]:
        sql = "SELECT max(seq) FROM session_message WHERE session_id = ? AND type = ? AND seq < ?"
        while (seq := self.value(sql, session, kind, before)) is not None and (row := self.row(session, seq)):
            before = seq
            yield row

    def counts(self, session: str, before: int) -> dict[str, int]:
        sql = "SELECT type, count(*) FROM session_message WHERE session_id = ? AND +seq < ? GROUP BY type"
        return dict(self.all(sql, session, before))

    def has_row(self, session: str, seq: int) -> bool:
        return bool(self.all("SELECT 1 FROM session_message WHERE session_id = ? AND seq = ?", session, seq))

    def seq_of(self, message: str) -> int | None:
        seq: int | None = self.value("SELECT seq FROM session_message WHERE id = ?", message)
        return seq

    def visible_until(self, info: SessionInfo) -> int:
        """The first row that a staged undo hides."""
        seq = self.seq_of(info.undone_from) if info.undone_from else None
        return END if seq is None else seq

    def forked_at(self, info: SessionInfo) -> int:
        """The last row that a fork copied from its parent."""
        # OpenCode ends the id of each copy with its seq. Their times decide only without that: the clock may step.
        sql = """SELECT coalesce(
            max(seq) FILTER (WHERE id GLOB 'msg_*_' || seq), max(seq) FILTER (WHERE time_created < ?)
        ) FROM session_message WHERE session_id = ?"""
        return int(self.value(sql, round(info.created * 1_000), info.id) or 0) if info.fork_of else 0

    def catalogued(self, key: str) -> Any:
        """A provider/model's entry in the catalogue that OpenCode has fetched, if it has."""
        if key not in self._catalogued:
            provider, _, model = key.replace('"', "").partition("/")
            sql = """SELECT json_extract(body, ?) FROM (SELECT json_extract(value, '$.body') AS body FROM kv
                WHERE key = 'models-dev:v2:catalog') WHERE json_valid(body)"""
            self._catalogued[key] = json.loads(self.value(sql, f'$."{provider}".models."{model}"') or "null")
        return self._catalogued[key]

    def inbox(self, session: str) -> list[Waiting]:
        sql = """SELECT id, type, delivery = 'queue', iif(type = 'synthetic', json_extract(payload, '$.text'), '')
            FROM session_inbox WHERE session_id = ? AND type IN ('user', 'synthetic')"""
        return [Waiting(*row) for row in self.all(sql, session)]

    def own_metadata(self, session: str) -> Any:
        """What Foldline keeps in the session itself, if anything."""
        sql = "SELECT json_extract(metadata, '$.foldline') FROM session_v2 WHERE id = ? AND json_valid(metadata)"
        return json.loads(self.value(sql, session) or "null")


def _seqs(types: Sequence[str]) -> str:
    return f"""SELECT seq FROM session_message INDEXED BY session_message_session_type_seq_idx
        WHERE session_id = ? AND type IN ({",".join("?" * len(types))}) AND seq > ? AND seq < ?
        ORDER BY seq LIMIT ? OFFSET ?"""


def _session(
    session: str,
    title: str | None,
    directory: str,
    parent: str | None,
    fork_of: str | None,
    model: str | None,
    revert: str | None,
    created: int,
    active: int,
    busy: int,
) -> SessionInfo:
    try:
        key = model_key(json.loads(model or "null"))
        undone_from = (json.loads(revert or "null") or {}).get("messageID")
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UnknownFormat(f"session {session}") from error
    return SessionInfo(
        session,
        title or "Untitled",
        Path(directory),
        parent,
        fork_of,
        key,
        undone_from,
        created / 1e3,
        active / 1e3,
        bool(busy),
    )


def _row(message: str, seq: int, kind: str, created: int, text: str, parts: str | None) -> Row:
    try:
        data = _parse(text)
        if parts:
            data["content"] = _parse(parts)
    except (ValueError, TypeError) as error:
        raise UnknownFormat(f"message {message}") from error
    return Row(message, seq, kind, created / 1e3, data)


def _parse(text: str) -> Any:
    try:
        return msgspec.json.decode(text)  # twice as fast
    except msgspec.DecodeError:
        return json.loads(text)  # which takes the lone surrogates of text that was cut short
