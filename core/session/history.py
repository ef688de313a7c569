"""A session's rows since its newest checkpoint, read once each."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from foldline.core.host.api import Host
from foldline.core.host.checkpoint import Checkpoint
from foldline.core.host.passages import Passage
from foldline.core.host.rows import END, Compaction, Note, Notice, Prompt, Purpose, Response, Row, TurnEnd
from foldline.core.policy import refs
from foldline.core.policy.owner import Ownership, Seen
from foldline.core.policy.refs import RefKind
from foldline.core.policy.replies import is_answer
from foldline.core.policy.tokens import Counter, estimate
from foldline.core.policy.transcript import Entry
from foldline.core.session.bookmark import Bookmark, read_bookmark, write_bookmark

_BOOKMARK_ROWS = 500  # fewer are read faster than a bookmark is


class History:
    def __init__(self, host: Host, session: str, count: Counter, until: int = END, reader: str = "") -> None:
        """`reader` is the model that the history is for, which decides whether a provider's checkpoint counts."""
        self._host, self._session, self._count = host, session, count
        self._reader, self._depends_on_reader = reader, False
        self.until = until
        self.entries: list[Entry] = []
        self.seq_of: dict[str, int] = {}  # ref: its row, which is the checkpoint's for what that carries
        self.seqs: set[int] = set()
        self.start = self.last_seq = -1
        self.checkpoint: Checkpoint | None = None
        self.upgraded = ""  # the checkpoint's message id, if OpenCode sends only its summary
        self.last_response: Response | None = None
        self.ownership = Ownership()
        self.ends_at_checkpoint = False
        self._counts = dict.fromkeys(RefKind, 0)
        self.last_id, self._bookmarked = "", 0
        if row := next(filter(self._starts_anew, host.compactions(session, until)), None):
            self._start_at(row)
        if count is estimate and self._can_bookmark and (bookmark := read_bookmark(session, self.start)):
            self._resume(bookmark)
        self.advance()

    @property
    def step(self) -> int:
        """How many responses the whole session holds."""
        return self._counts[RefKind.STEP]

    @property
    def model(self) -> str:
        if self.last_response:
            return self.last_response.model
        return self.checkpoint.model if self.checkpoint else ""

    @property
    def continues(self) -> bool:
        """Whether the newest response broke off, and no input has come since."""
        last, inputs = self.last_response, self.ownership.inputs
        return last is not None and last.broke_off and not (inputs and inputs[-1][0] > last.seq)

    @property
    def _can_bookmark(self) -> bool:
        return self.until == END and not self._depends_on_reader

    def _starts_anew(self, row: Compaction) -> bool:
        self._depends_on_reader |= row.only_for is not None
        return row.status == "completed" and row.only_for in (None, self._reader)

    def advance_for(self, until: int, reader: str) -> bool:
        """Reads the new rows. False if an undo, a checkpoint or another model has outdated this history."""
        if until != self.until or (self._depends_on_reader and reader != self._reader):
            return False
        self._reader = reader
        newest = self._host.last_compaction(self._session, until)
        if newest is not None and newest > self.start and newest not in self.seqs:
            row = self._host.row(self._session, newest)  # it may have been put in among rows that have been read
            if isinstance(row, Compaction) and self._starts_anew(row):
                return False
        return (not self.last_id or self._host.has_row(self._session, self.last_seq)) and self.advance()

    def advance(self) -> bool:
        for row in self._host.rows(self._session, self.last_seq, self.until):
            if isinstance(row, Compaction) and row.seq > self.start and self._starts_anew(row):
                return False
            self._take(row)
        return True

    def response_after(self, seq: int) -> Response | None:
        """The one that answered the request made at that row, once it is complete."""
        return self._host.next_response(self._session, seq, self.last_seq + 1, self.last_response)

    def leave_bookmark(self) -> None:
        if len(self.seqs) - self._bookmarked < _BOOKMARK_ROWS or not self._can_bookmark or self.last_response is None:
            return
        self._bookmarked = len(self.seqs)
        bookmark = Bookmark(
            start=self.start,
            last_id=self.last_id,
            entries=self.entries,
            entry_seqs=[self.seq_of[entry.ref] for entry in self.entries],
            seqs=list(self.seqs),
            counts=self._counts,
            last_response=self.last_response.seq,
            ownership=self.ownership,
        )
        write_bookmark(self._session, bookmark)

    def _resume(self, bookmark: Bookmark) -> None:
        last, response = max(bookmark.seqs), self._host.row(self._session, bookmark.last_response)
        if self._host.seq_of(bookmark.last_id) != last or not isinstance(response, Response):
            return  # undone since
        self.last_seq, self.last_id, self.ends_at_checkpoint = last, bookmark.last_id, False
        self.entries, self.seqs, self._counts = bookmark.entries, set(bookmark.seqs), bookmark.counts
        self.seq_of = {entry.ref: seq for entry, seq in zip(bookmark.entries, bookmark.entry_seqs, strict=True)}
        self.last_response, self.ownership, self._bookmarked = response, bookmark.ownership, len(self.seqs)

    def _start_at(self, row: Compaction) -> None:
        self._counts = self._host.counts(self._session, row.seq + 1)
        self.start, self.last_seq, self.last_id = row.seq, row.seq, row.id
        self.ends_at_checkpoint = True
        self.seqs.add(row.seq)
        if checkpoint := row.checkpoint:
            for passage in self._host.carried(checkpoint, self.step):
                self._add(passage.entry(self._count), row.seq)
            self.checkpoint = replace(checkpoint, messages=[], refs={})
            self.upgraded = row.id if row.upgraded else ""
            return
        ref = refs.name(RefKind.NOTE, self._counts[RefKind.NOTE])
        if row.tail_from is not None:
            self._counts, self.last_seq = self._host.counts(self._session, row.tail_from), row.tail_from - 1
        if summary := row.passage(ref, self.step):
            entry, repeated = summary.entry(self._count), self._host.repeated(self._session, row)
            self._add(replace(entry, tokens=entry.tokens + self._count(repeated)), row.seq)

    def _take(self, row: Row) -> None:
        self.last_seq, self.last_id = row.seq, row.id
        self.seqs.add(row.seq)
        if (kind := row.counted_as) is None:
            if isinstance(row, TurnEnd):
                self.ownership.see(Seen.END)
            return
        self._counts[kind] += 1
        if isinstance(row, Compaction):
            return  # it has failed, or is for another model
        ref = refs.name(kind, self._counts[kind])
        self.ends_at_checkpoint &= isinstance(row, Note) and row.purpose is Purpose.INSTRUCTIONS
        if isinstance(row, Response):
            whole = not row.has_calls and row.finish != "length" and not row.failed
            self.ownership.see_response(ref, whole and is_answer(row.text), row.has_calls)
            self.last_response = row
        elif isinstance(row, Notice):
            self.ownership.see_notice(row.id, row.facts)
        elif isinstance(row, Prompt) or (isinstance(row, Note) and self._calls_for_the_model(row)):
            self.ownership.see_input(row.seq, row.id)
        if passage := row.passage(ref, self.step):
            self._add(passage.entry(self._count), row.seq)

    def _calls_for_the_model(self, note: Note) -> bool:
        if note.purpose is Purpose.RESTART:
            return not self.ownership.is_foldlines
        return note.purpose is Purpose.INPUT or (note.purpose is Purpose.UNLABELLED and not self.continues)

    def _add(self, entry: Entry, seq: int) -> None:
        self.entries.append(entry)
        self.seq_of[entry.ref] = seq

    def passages(self, entries: Iterable[Entry]) -> dict[str, Passage]:
        """The messages of those entries that this history holds, by ref."""
        found: dict[str, Passage] = {}
        for entry in entries:
            seq = self.seq_of.get(entry.ref)
            row = None if seq is None or entry.ref in found else self._host.row(self._session, seq)
            if isinstance(row, Compaction) and (checkpoint := row.checkpoint):
                steps = self._host.counts(self._session, row.seq)[RefKind.STEP]
                found |= {passage.ref: passage for passage in self._host.carried(checkpoint, steps)}
            elif row and (passage := row.passage(entry.ref, entry.step)):
                found[entry.ref] = passage
        return found


def passages_between(host: Host, session: str, after_step: int, last_step: int) -> Iterator[Passage]:
    """What came after one response, up to and including another, read as it is needed."""
    first = host.nth(session, RefKind.STEP, after_step)
    start = first.seq if first else -1
    counts = host.counts(session, start + 1)
    for row in host.rows(session, start):
        if counts[RefKind.STEP] >= last_step:
            return
        if kind := row.counted_as:
            counts[kind] += 1
            # An update to the instructions is in the system prompt by now, and a provider's checkpoint cannot be read.
            outdated = isinstance(row, Note) and row.purpose is Purpose.INSTRUCTIONS
            unreadable = isinstance(row, Compaction) and row.only_for is not None
            passage = row.passage(refs.name(kind, counts[kind]), counts[RefKind.STEP])
            if passage and not outdated and not unreadable:
                yield passage


def own_checkpoints(host: Host, session: str, before: int = END) -> Iterator[tuple[int, Checkpoint]]:
    """Foldline's, each with its row, the newest first."""
    for row in host.compactions(session, before):
        if row.status == "completed" and (checkpoint := row.checkpoint):
            yield row.seq, checkpoint
