"""What a `Host` does alike on every version of OpenCode. The bridge turns each action into that one's call."""

import json
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from foldline.core.errors import FoldlineError
from foldline.core.host import bridge
from foldline.core.host.api import Action, Hit, SessionInfo
from foldline.core.host.checkpoint import Checkpoint, new_id
from foldline.core.host.config import ConfiguredModel, configured_model
from foldline.core.host.passages import Message, Passage
from foldline.core.host.rows import END, Compaction, Row
from foldline.core.host.sqlite import Sqlite
from foldline.core.policy import refs
from foldline.core.policy.model import Listing
from foldline.core.policy.owner import NoticeFacts
from foldline.core.policy.refs import RefKind

OWN_COMPACTION = "msg_foldline"  # starts the id of each compaction that Foldline asks for
UNNAMED_NOTE = refs.name(RefKind.NOTE, 0)
_NO_TERMS = frozenset[str]()


class BaseHost:
    def __init__(self, sql: Sqlite) -> None:
        self._sql = sql

    def close(self) -> None:
        self._sql.close()

    # Sessions

    @abstractmethod
    def _sessions(self, condition: str, *values: object) -> list[SessionInfo]:
        """`condition` is the end of a query, which may name `id`, `parent_id`, `directory` and `active`."""

    def sessions(self) -> list[SessionInfo]:
        return self._sessions("ORDER BY active DESC")

    def find_session(self, session: str) -> SessionInfo | None:
        return next(iter(self._sessions("WHERE id = ?", session)), None)

    def session(self, session: str) -> SessionInfo:
        info = self.find_session(session)
        if info is None:
            raise FoldlineError(f"There is no session {session[:80]!r}. `opencode session list` shows their ids.")
        return info

    @abstractmethod
    def seq_of(self, message: str) -> int | None: ...

    def visible_until(self, info: SessionInfo) -> int:
        seq = self.seq_of(info.undone_from) if info.undone_from else None
        return END if seq is None else seq

    def active_session(self, directory: Path) -> SessionInfo | None:
        resolved = directory.resolve()
        inside = next((index for index, up in enumerate(resolved.parents) if (up / ".git").exists()), -1)
        above = () if (resolved / ".git").exists() else resolved.parents[: inside + 1]
        condition = "WHERE parent_id IS NULL AND directory IN (?, ?, ?) ORDER BY active DESC LIMIT 1"
        for folder in (directory, *above):
            for info in self._sessions(condition, str(folder), str(folder.resolve()), folder.resolve().as_posix()):
                return info
        return None

    # Rows

    @abstractmethod
    def _raw_rows(self, session: str, before: int) -> Iterable[tuple[int, RefKind, bytes]]:
        """The JSON of each row that refs count. A checkpoint's is left empty, since it only repeats other rows."""

    def scan(self, session: str, terms: Sequence[str], phrase: str, before: int) -> Iterator[Hit]:
        # Only ASCII is cheap to lower in raw JSON, so other letters are tried in their usual cases.
        spellings = ((term, spelt) for term in terms for spelt in {term, term.capitalize(), term.upper()})
        needles, whole = {(term, _as_stored(spelt)) for term, spelt in spellings}, _as_stored(phrase)
        for seq, kind, raw in self._raw_rows(session, before):
            text = raw.lower()
            found = [term for term, needle in needles if needle in text]
            yield Hit(seq, kind, frozenset(found), whole in text) if found else Hit(seq, kind, _NO_TERMS, False)

    @abstractmethod
    def row(self, session: str, seq: int) -> Row | None: ...

    # Checkpoints

    @abstractmethod
    def last_compaction(self, session: str, before: int = END) -> int | None: ...

    def compactions(self, session: str, before: int = END) -> Iterator[Compaction]:
        while (seq := self.last_compaction(session, before)) is not None:
            before = seq
            if isinstance(row := self.row(session, seq), Compaction):
                yield row

    def carried(self, checkpoint: Checkpoint, last_step: int) -> Iterator[Passage]:
        groups: list[list[Message]] = []
        for message in checkpoint.messages:
            if message["role"] == "tool" and groups:
                groups[-1].append(message)
            else:
                groups.append([message])
        step = 0
        for group in groups:
            # The bridge adds the newest response on its own when the engine is away.
            is_response = group[0]["role"] == "assistant"
            unnamed = (refs.name(RefKind.STEP, last_step), last_step) if is_response else (UNNAMED_NOTE, step)
            ref, step = checkpoint.refs.get(group[0].get("id", ""), unnamed)
            yield Passage(ref, step, group)

    # Models

    @abstractmethod
    def _catalogued(self, key: str) -> ConfiguredModel:
        """What the catalogue that OpenCode has fetched says of a provider/model."""

    def listing(self, key: str, directory: Path) -> Listing:
        own, listed = configured(key, directory), self._catalogued(key)
        return Listing(
            key,
            context=own.context_limit or listed.context_limit or 0,
            input_limit=own.input_limit or listed.input_limit or 0,
            output_limit=own.output_limit or listed.output_limit or 0,
            input_price=own.input_price or listed.input_price or 0,
            output_price=own.output_price or listed.output_price or 0,
            read_price=own.cache_read_price or listed.cache_read_price or 0,
            write_price=own.cache_write_price or listed.cache_write_price or 0,
            anthropic_api=key.startswith("anthropic/"),
        )

    # Actions

    def notify(self, session: str, shown: str, facts: NoticeFacts) -> list[Action]:
        return _notice(session, shown, facts, wakes=False)

    def wake(self, session: str, shown: str, facts: NoticeFacts) -> list[Action]:
        return _notice(session, shown, facts, wakes=True)

    def resume(self, session: str, shown: str, text: str = "") -> list[Action]:
        if text:
            return call("synthetic", session, text=text, description=shown)
        return self.wake(session, shown, NoticeFacts(resumes=True))

    def commit(self, session: str) -> list[Action]:
        return call("compact", session, id=f"{OWN_COMPACTION}{new_id()}")

    def compact_natively(self, session: str) -> list[Action]:
        return call("compact", session)

    def remember(self, session: str, data: dict[str, Any]) -> list[Action]:
        return call("remember", session, foldline=data)


def call(name: str, session: str, /, **details: object) -> list[Action]:
    return [Action(name, {"sessionID": session, **details})]


def _notice(session: str, shown: str, facts: NoticeFacts, wakes: bool) -> list[Action]:
    metadata = {"foldline": msgspec.to_builtins(facts)}
    return call("synthetic", session, text=bridge.texts()["notice"], description=shown, metadata=metadata, resume=wakes)


def configured(key: str, directory: Path) -> ConfiguredModel:
    provider, _, model = key.partition("/")
    return configured_model(directory, provider, model) or ConfiguredModel()


def _as_stored(text: str) -> bytes:
    return json.dumps(text, ensure_ascii=False)[1:-1].encode(errors="replace").lower()
