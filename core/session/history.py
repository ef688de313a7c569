"""A session's rows since its newest checkpoint, read once each."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from foldline.core.host.checkpoint import Checkpoint, checkpoint_in, compactions
from foldline.core.host.opencode2.store import END, Database, Row, model_key
from foldline.core.host.passages import PREFIXES, REF_TYPES, Counter, Passage, is_providers_checkpoint, passage_of
from foldline.core.policy.tokens import estimate
from foldline.core.policy.transcript import Entry
from foldline.core.session.bookmark import Bookmark, read_bookmark, write_bookmark
from foldline.core.session.owner import Owner

_ENDS_A_STEP = ("assistant", "user", "synthetic", "idle", "compaction")
_BOOKMARK_ROWS = 500
_NATIVE_OUTPUT_CHARS = 1_250  # OpenCode keeps this much of each output behind its own summary


class History:
    def __init__(self, database: Database, session: str, count: Counter, until: int = END, reader: str = "") -> None:
        """`reader` is the model that the history is for, which decides whether a provider's checkpoint counts."""
        self._reader, self._depends_on_reader = reader, False
        self._database, self._session, self._count = database, session, count
        self.until = until
        self.entries: list[Entry] = []
        self.seq_of: dict[str, int] = {}  # ref: its row, which is the checkpoint's for what that carries
        self.seqs: set[int] = set()
        self.start = self.last_seq = -1
        self.checkpoint: Checkpoint | None = None
        self.last_response: Row | None = None
        self.owner = Owner()
        self.bare = False  # nothing follows the checkpoint, so OpenCode would refuse another
        self._counts = dict.fromkeys(REF_TYPES, 0)
        if row := next(filter(self._counts_for_reader, compactions(database, session, until)), None):
            self._start_at(row)
        self._last_id, self._bookmarked = "", 0
        if count is estimate and self._can_bookmark and (bookmark := read_bookmark(session, self.start)):
            self._resume(bookmark)
        self.advance()

    @property
    def step(self) -> int:
        """How many responses the whole session holds."""
        return self._counts["s"]

    @property
    def model(self) -> str:
        if self.last_response:
            return model_key(self.last_response.data.get("model"))
        return self.checkpoint.model if self.checkpoint else ""

    @property
    def woken(self) -> bool:
        return self.owner.woken

    @property
    def _can_bookmark(self) -> bool:
        return self.until == END and not self._depends_on_reader

    def _counts_for_reader(self, row: Row) -> bool:
        if not is_providers_checkpoint(row):
            return True
        self._depends_on_reader = True
        return model_key(row.data.get("model")) == self._reader

    def suits(self, until: int, reader: str) -> bool:
        if not self._depends_on_reader:
            self._reader = reader
        return (until, reader) == (self.until, self._reader)

    def advance(self) -> bool:
        """Reads the new rows. False if an undo or a checkpoint has outdated this history."""
        if self.last_seq >= 0 and not self._database.has_row(self._session, self.last_seq):
            return False
        for row in self._database.rows(self._session, self.last_seq, self.until):
            if self._unsettled(row):
                break
            if row.type == "compaction" and row.data.get("status") == "completed" and self._counts_for_reader(row):
                return False
            self._take(row)
        return True

    def response_after(self, seq: int) -> Row | None:
        """The one that answered the request made at that row, once it is complete."""
        seqs = self._database.seqs(self._session, ["assistant"], seq, self.last_seq + 1)
        if self.last_response and seqs == [self.last_response.seq]:
            return self.last_response
        return self._database.row(self._session, seqs[0]) if seqs else None

    def leave_bookmark(self) -> None:
        """Worth it only where many rows have been read."""
        if len(self.seqs) - self._bookmarked < _BOOKMARK_ROWS or not self._can_bookmark or self.last_response is None:
            return
        self._bookmarked = len(self.seqs)
        bookmark = Bookmark(
            start=self.start,
            last_id=self._last_id,
            entries=self.entries,
            entry_seqs=[self.seq_of[entry.ref] for entry in self.entries],
            seqs=list(self.seqs),
            counts=self._counts,
            last_response=self.last_response.seq,
            owner=self.owner,
        )
        write_bookmark(self._session, bookmark)

    def _resume(self, bookmark: Bookmark) -> None:
        last = max(bookmark.seqs)
        if self._database.seq_of(bookmark.last_id) != last:
            return  # undone since
        self.last_seq, self._last_id, self.bare = last, bookmark.last_id, False
        self.entries, self.seqs, self._counts = bookmark.entries, set(bookmark.seqs), bookmark.counts
        self.seq_of = {entry.ref: seq for entry, seq in zip(bookmark.entries, bookmark.entry_seqs, strict=True)}
        self.last_response = self._database.row(self._session, bookmark.last_response)
        self.owner, self._bookmarked = bookmark.owner, len(self.seqs)

    def _unsettled(self, row: Row) -> bool:
        streaming = row.type == "assistant" and "completed" not in row.data.get("time", {})
        running = row.type == "compaction" and row.data.get("status") == "running"
        # A crash leaves such a row unfinished for good.
        return (streaming or running) and not self._database.seqs(self._session, _ENDS_A_STEP, row.seq)

    def _start_at(self, row: Row) -> None:
        self._counts = _ref_counts(self._database, self._session, row.seq)
        self.start = self.last_seq = row.seq
        self.bare = True
        self.seqs.add(row.seq)
        self.checkpoint = checkpoint_in(row)
        if self.checkpoint:
            for passage in self.checkpoint.passages(self.step):
                self._add(passage.entry(self._count), row.seq)
            self.checkpoint = replace(self.checkpoint, messages=[], refs={})
        elif summary := passage_of(row, f"n{self._counts['n']}", self.step):
            entry = summary.entry(self._count)
            self._add(replace(entry, tokens=entry.tokens + self._native_recent(row)), row.seq)

    def _native_recent(self, row: Row) -> int:
        """The tokens of the history that OpenCode flattens into its own checkpoint when it loads it."""
        first = self._database.seq_of(row.data.get("metadata", {}).get("keepID") or "")
        rows = () if first is None else self._database.rows(self._session, first - 1, row.seq)
        passages = (passage_of(row, "n0", 0) for row in rows if row.type in PREFIXES and row.type != "compaction")
        return sum(
            self._count(passage.body) + sum(self._count(call.text[:_NATIVE_OUTPUT_CHARS]) for call in passage.calls())
            for passage in passages
            if passage
        )

    def _take(self, row: Row) -> None:
        self.last_seq, self._last_id = row.seq, row.id
        self.seqs.add(row.seq)
        prefix = PREFIXES.get(row.type)
        if prefix is None:
            self.owner.take(row, "")
            return
        self._counts[prefix] += 1
        ref = f"{prefix}{self._counts[prefix]}"
        self.bare &= row.type in ("compaction", "system")
        if row.type == "synthetic" and isinstance(facts := row.data.get("metadata", {}).get("foldline"), dict):
            self.owner.take_marker(row, facts, self._database)
            return
        passage = None if is_providers_checkpoint(row) else passage_of(row, ref, self.step)
        self.owner.take(row, ref)
        if row.type == "assistant":
            self.last_response = row
        if passage:
            self._add(passage.entry(self._count), row.seq)

    def _add(self, entry: Entry, seq: int) -> None:
        self.entries.append(entry)
        self.seq_of[entry.ref] = seq

    def passages(self, entries: Iterable[Entry]) -> dict[str, Passage]:
        """The messages of those entries that this history holds, by ref."""
        found: dict[str, Passage] = {}
        for entry in entries:
            seq = self.seq_of.get(entry.ref)
            row = None if seq is None or entry.ref in found else self._database.row(self._session, seq)
            if row is None:
                continue
            if self.checkpoint and seq == self.start and (checkpoint := checkpoint_in(row)):
                steps = self._database.counts(self._session, seq).get("assistant", 0)
                found |= {passage.ref: passage for passage in checkpoint.passages(steps)}
            elif passage := passage_of(row, entry.ref, entry.step):
                found[entry.ref] = passage
        return found


def passages_between(database: Database, session: str, after_step: int, last_step: int) -> Iterator[Passage]:
    """What came after one response, up to and including another, read as it is needed."""
    first = database.nth(session, ["assistant"], after_step)
    start = first.seq if first else -1
    counts = _ref_counts(database, session, start)
    for row in database.rows(session, start):
        if counts["s"] >= last_step:
            return
        if prefix := PREFIXES.get(row.type):
            counts[prefix] += 1
            own = "foldline" in row.data.get("metadata", {})
            sent = row.type != "system" and not own and not is_providers_checkpoint(row)
            if sent and (passage := passage_of(row, f"{prefix}{counts[prefix]}", counts["s"])):
                yield passage


def _ref_counts(database: Database, session: str, through: int) -> dict[str, int]:
    counts = database.counts(session, through + 1)
    return {prefix: sum(counts.get(kind, 0) for kind in kinds) for prefix, kinds in REF_TYPES.items()}
