"""Sessions that the opencode-context-compress plugin folded. Its files are only ever read."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import msgspec

from foldline.core.disk import paths, records
from foldline.core.host.api import Host, SessionInfo
from foldline.core.host.rows import END
from foldline.core.policy.overrides import Overrides
from foldline.core.policy.tokens import estimate
from foldline.core.policy.transcript import Block, Change, Entry, Kind
from foldline.core.policy.wording import one_line
from foldline.core.session.history import History, own_checkpoints


class _Record(msgspec.Struct, rename="camel"):
    pass


class _Hidden(_Record):
    message_ids: list[str] = msgspec.field(default_factory=list)


class _Summary(_Record):
    anchor_message_id: str
    summary: str
    message_ids: list[str] | None = None
    topic: str | None = None


class _Turn(_Record):
    trigger_message_id: str
    completed_message_id: str | None = None
    completed_at: str | None = None
    retained_text: str | None = None
    cleanup_version: int = 1  # 0.5 writes 2: the agent may go on working inside such a turn


class Legacy(_Record):
    compressed: _Hidden | None = None
    prune: _Hidden | None = None
    compress_summaries: list[_Summary] = msgspec.field(default_factory=list)
    management_turns: list[_Turn] = msgspec.field(default_factory=list)
    auto_compression_enabled_override: bool | None = None
    auto_compression_token_threshold_override: float | None = None
    auto_compression_context_window_ratio_override: float | None = None
    compression_cooldown_after_message_id: str | None = None
    last_updated: datetime | None = None

    @property
    def overrides(self) -> Overrides:
        threshold = int(self.auto_compression_token_threshold_override or 0)
        ratio = self.auto_compression_context_window_ratio_override or 0
        return Overrides(
            self.auto_compression_enabled_override,
            threshold if threshold > 0 else None,
            ratio if 0 < ratio <= 1 else None,
        )


@dataclass(frozen=True, slots=True)
class Adopted:
    blocks: tuple[Block, ...]
    hidden: frozenset[str]  # refs
    retained: dict[str, str]  # ref: the user's own words from a hidden turn
    folded_at: int


class LegacyFile:
    """What the plugin stored for a session, or for the session that it was forked from."""

    def __init__(self, host: Host, info: SessionInfo) -> None:
        self._host = host
        self._session, self._before = _source(host, info)
        self._paths = _paths(self._session)
        self._legacy: Legacy | None = None
        self.stamp: object = (None, None)
        self.problem = ""

    def refresh(self) -> None:
        if (stamp := tuple(map(records.stamp, self._paths))) == self.stamp:
            return
        self.stamp, self._legacy, self.problem = stamp, None, ""
        path = next((path for path in self._paths if path.is_file()), None)
        try:
            self._legacy = msgspec.convert(json.loads(path.read_bytes()), Legacy) if path else None
        except (OSError, ValueError, msgspec.ValidationError) as error:
            self.problem = f"Cannot read {path} ({error}). It is kept, and the history is sent unfolded."

    @property
    def overrides(self) -> Overrides:
        return self._legacy.overrides if self._legacy else Overrides()

    def adopted(self, history: History) -> Adopted | None:
        """None once a checkpoint of Foldline's holds the blocks."""
        if self._legacy is None or history.checkpoint:
            return None
        seqs = self._host.positions(self._session, history.start, min(history.until, self._before))
        return _adopt(self._legacy, history.entries, seqs, history.seq_of)

    def blocks(self, session: str) -> tuple[Block, ...]:
        """As they were before Foldline's first checkpoint."""
        if self._legacy is None:
            return ()
        own = [seq for seq, _ in own_checkpoints(self._host, session)]
        adopted = self.adopted(History(self._host, session, estimate, min(own, default=END)))
        return adopted.blocks if adopted else ()


def _paths(session: str) -> tuple[Path, Path]:
    return paths.compress_dir() / f"{session}.json", paths.compress_dir().with_name("dcp") / f"{session}.json"


def _source(host: Host, info: SessionInfo) -> tuple[str, int]:
    """The session whose file applies, and the row before which it does. A fork shares its parent's rows."""
    source, before = info, END
    while not any(path.is_file() for path in _paths(source.id)):
        parent = host.find_session(source.fork_of) if source.fork_of else None
        if parent is None:
            return info.id, END
        source, before = parent, min(before, host.forked_at(source) + 1)
    return source.id, before


def _adopt(legacy: Legacy, entries: Sequence[Entry], seqs: dict[str, int], seq_of: dict[str, int]) -> Adopted:
    """`seqs` gives the row of each message id that is still there, and `seq_of` that of each entry's ref."""
    hidden_rows = set(map(seqs.get, (legacy.compressed or legacy.prune or _Hidden()).message_ids))
    summaries = sorted(
        (summary for summary in legacy.compress_summaries if summary.anchor_message_id in seqs),
        key=lambda summary: seqs[summary.anchor_message_id],
    )
    ends = [*(seqs[summary.anchor_message_id] for summary in summaries[1:]), max(seqs.values(), default=0) + 1]
    time = legacy.last_updated.timestamp() if legacy.last_updated else 0
    blocks, hidden = [], set()
    for summary, end in zip(summaries, ends, strict=False):
        if summary.message_ids and summary.message_ids[-1] not in seqs:
            continue  # an undo has reached into it
        rows, start = hidden_rows.union(map(seqs.get, summary.message_ids or ())), seqs[summary.anchor_message_id]
        covered = [entry for entry in entries if seq_of[entry.ref] in rows and start <= seq_of[entry.ref] < end]
        blocks.append(_block(summary, covered, time))
        hidden |= {entry.ref for entry in covered}
    retained = {}
    for turn in legacy.management_turns:
        refs = _plugins_part(turn, entries, seqs, seq_of)
        if refs and turn.retained_text and refs[0] not in hidden:
            retained[refs[0]] = turn.retained_text
        hidden.update(refs)
    cooldown = seqs.get(legacy.compression_cooldown_after_message_id or "", -1)
    folded_at = max((entry.step for entry in entries if seq_of[entry.ref] <= cooldown), default=0)
    return Adopted(tuple(blocks), frozenset(hidden), retained, folded_at)


def _plugins_part(turn: _Turn, entries: Sequence[Entry], seqs: dict[str, int], seq_of: dict[str, int]) -> list[str]:
    """The refs that the plugin hides of one of its own turns, its request first."""
    first, last = seqs.get(turn.trigger_message_id), seqs.get(turn.completed_message_id or turn.trigger_message_id)
    if first is None:
        return []
    span = [entry for entry in entries if first <= seq_of[entry.ref] <= (first if last is None else last)]
    if turn.cleanup_version >= 2:
        return [entry.ref for entry in span if seq_of[entry.ref] == first or entry.kind is Kind.OWN]
    return [entry.ref for entry in span] if turn.completed_at and last is not None else []


def _block(summary: _Summary, covered: Sequence[Entry], time: float) -> Block:
    steps = [entry.step for entry in covered if entry.kind is Kind.STEP] or [0]
    tokens = sum(part.tokens for entry in covered for part in entry.parts)
    topic = one_line(summary.topic or "Earlier history")
    return Block(summary.anchor_message_id, topic, summary.summary, Change.LEGACY, time, steps[0], steps[-1], tokens)
