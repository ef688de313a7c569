"""One session as Foldline sees it. The engine, the app and the CLI all read it through this."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from foldline.core import prompts
from foldline.core.disk import records
from foldline.core.host.checkpoint import Cut, new_id
from foldline.core.host.opencode2.store import Database
from foldline.core.host.passages import Counter, Passage, passage_of, said, usage_of
from foldline.core.policy.context import Context
from foldline.core.policy.model import Listing, Model, describe
from foldline.core.policy.overrides import Overrides
from foldline.core.policy.refusals import Trial
from foldline.core.policy.size import USUAL_FIXED, Limits, Reading, Scale, limits
from foldline.core.policy.tokens import estimate
from foldline.core.policy.transcript import OWN_TOOLS, Change, Kind, copy_ref
from foldline.core.policy.truncation import Plateau
from foldline.core.session import originals
from foldline.core.session.choices import marks_from_choices
from foldline.core.session.compose import Composed, Sources, compose
from foldline.core.session.history import History
from foldline.core.session.legacy import Adopted, LegacyFile
from foldline.core.settings.load import load_settings
from foldline.core.state import models
from foldline.core.state.counts import GUESS_SECONDS, Guess
from foldline.core.state.journal import Journal, Mark, MarkKind
from foldline.core.state.session_state import Sent, State, state_path


class Session:
    def __init__(
        self, database: Database, session: str, count: Counter = estimate, listing: Listing | None = None
    ) -> None:
        self.database, self.id, self.count = database, session, count
        self.info = database.session(session)
        self.journal = Journal.of(database, self.info)
        self.history = History(database, session, count, database.visible_until(self.info), self._reader(listing))
        self.legacy = LegacyFile(database, self.info)
        self.state = State()
        self.state_error: records.Unreadable | None = None
        self._composition = ""
        self._state_path = state_path(session)
        self._state_stamp: object = None
        self._adopted: Adopted | None = None
        self.context = Context()
        self._built: object = None
        self._taken = self._marks = 0
        self.resumable = True  # whether work can go on in the same turn after a reply in text
        self.tokenized = 1.0  # see `Scale`. It holds until the next response
        self.refresh(listing)
        if self.journal.is_new and (marks := marks_from_choices(self)):
            self.journal.inherit(marks)
            self.recompose()

    def _reader(self, listing: Listing | None) -> str:
        return listing.key if listing else self.info.model

    def refresh(self, listing: Listing | None = None) -> None:
        """Catches up with the store and the state directory. `listing` is the model of the request at hand."""
        self.info = self.database.session(self.id)
        until = self.database.visible_until(self.info)
        if not self.history.suits(until, self._reader(listing)) or not self.history.advance():
            self.history = History(self.database, self.id, self.count, until, self._reader(listing))
        self.journal.advance()
        self._read_state()
        self.legacy.refresh()
        self.loaded = load_settings(self.info.directory)
        used = self.state.listing = listing or self.state.listing
        key = listing.key if listing else self.info.model or self.history.model or (used.key if used else "")
        self.listing = used if used and used.key == key else models.listing_for(self.database, key, self.info.directory)
        self.recompose()
        self._count_response()

    def recompose(self) -> None:
        """Brings `context` up to date: by appending where that is enough."""
        history, base = self.history, self.loaded.settings
        self._cuts = [cut for cut in self.state.cuts if cut.seq in history.seqs]
        if not self.info.undone_from:  # a redo would bring them back
            self.state.cuts = list(self._cuts)
        trying = self.state.trying
        tried = trying.changes if trying else []
        self._tried_marks = [mark for marks, _ in tried for mark in marks]
        self._cuts += (cut for _, cut in tried if cut and cut.seq in history.seqs)
        cuts, lowered = [cut.id for cut in self._cuts], (self.guess, trying and trying.trial)
        built = (history, cuts, base, self.listing, lowered, len(tried), self.legacy.stamp)
        marks = self.journal.marks[self._marks :]
        only_pruned = all(mark.kind == "prune" and mark.seq in history.seqs for mark in marks)
        if built == self._built and only_pruned and not any(entry.rules for entry in history.entries[self._taken :]):
            for entry in history.entries[self._taken :]:
                self.context.append(entry)
            for mark in marks:
                self.context = self.context.pruned(mark.through)
        else:
            self.settings = self.overrides.over(base)
            self.model = self._model(trying.trial if trying else None)
            self._adopted = self.legacy.adopted(history)
            composed = self.compose()
            self.context = composed.context
            self.supplied = composed.supplied
            self._composition = new_id()
        self._built, self._taken, self._marks = built, len(history.entries), len(self.journal.marks)

    @property
    def guess(self) -> Guess | None:
        counts = self.state.counts.get(self.listing.key)
        guess = counts.guess if counts else None
        return guess if guess and abs(time.time() - guess.time) < GUESS_SECONDS else None

    def _model(self, trial: Trial | None) -> Model:
        """As it is listed, within the limits that this session has guessed or is trying."""
        trial = trial if trial and trial.model == self.listing.key else None
        lower = [bounds for bounds in (self.guess, trial) if bounds]
        windows = [window for window in (self.listing.learnt_limit, *(bounds.window for bounds in lower)) if window]
        stubs = self.listing.refuses_clearing or bool(trial and trial.stubs)
        listing = replace(self.listing, learnt_limit=min(windows, default=0), refuses_clearing=stubs)
        files = min((bounds.files for bounds in lower if bounds.files is not None), default=math.inf)
        return replace(describe(listing, self.settings.local), files=files, refused=bool(trial and trial.window))

    def compose(self, marks: Sequence[Mark] = (), cuts: Sequence[Cut] = ()) -> Composed:
        """The context as it would be with these added."""
        empty = Context(protected_files=self.settings.protected_files, clears=self.model.clears)
        sources = Sources(self.history, self._adopted, empty, self.count, self.copy, self._has_row)
        return compose(sources, [*self.journal.marks, *self._tried_marks, *marks], [*self._cuts, *cuts])

    def _has_row(self, seq: int) -> bool:
        return seq < self.history.until and self.database.has_row(self.id, seq)

    def original(self, ref: str) -> originals.Original:
        blocks = self.context.blocks if ref.startswith("b") else ()
        return originals.look_up(self.database, self.id, self.history.until, blocks, ref)

    def copy(self, ref: str, step: int, seq: int) -> Passage:
        """A message of its own that repeats `ref`, with its images and documents."""
        original = self.original(ref)
        row = self.database.row(self.id, original.seq)
        passage = passage_of(row, ref.partition(".")[0], step) if row else None
        text = prompts.render("copy", what=original.heading, text=original.text)
        attachments = passage.attachments(ref) if passage else ()
        return said(copy_ref(ref), step, f"foldline:{seq}:{copy_ref(ref)}", text, attachments)

    def mark(self, kind: MarkKind, **details: Any) -> Mark:
        return replace(Mark(kind, self.history.last_seq, self.history.step, time.time()), **details)

    @property
    def revision(self) -> str:
        """Changes whenever anything does, other than new entries at the end."""
        return f"{self._composition}:{self.context.hidden.pruned_through}"

    def pruned_at(self, revision: str) -> int | None:
        """How far the prunes had come at that revision, if nothing else has changed since."""
        composition, _, through = revision.partition(":")
        return int(through) if composition == self._composition else None

    @property
    def overrides(self) -> Overrides:
        own = next((mark.overrides for mark in reversed(self.journal.marks) if mark.overrides), None)
        return own or self.legacy.overrides

    @property
    def problems(self) -> tuple[str, ...]:
        own = (self.journal.problem, str(self.state_error or ""), self.legacy.problem)
        return (*self.loaded.problems, *filter(None, own))

    @property
    def requested(self) -> float:
        """When the cache was last renewed, or 0."""
        last = self.history.last_response
        return self.state.requested or (last.time if last else 0)

    @property
    def checkpoint_id(self) -> str:
        newest = self._cuts[-1] if self._cuts else self.history.checkpoint
        return newest.id if newest else str(self.history.start)

    @property
    def last_change(self) -> Change | None:
        newest = self._cuts[-1] if self._cuts else self.history.checkpoint
        return newest.change if newest else None

    @property
    def folded_at(self) -> int:
        newest = self._cuts[-1] if self._cuts else self.history.checkpoint or self._adopted
        return newest.folded_at if newest else 0

    @property
    def scale(self) -> Scale:
        counts = self.state.counts.get(self.model.key)
        own = (counts.reading if counts else None) or self.state.reading
        fixed, reading = (self.state.fixed, own) if self.state.fixed else self._unmanaged()
        scale = Scale.calibrated(fixed, reading, self.model.key, self.checkpoint_id)
        return scale if self.tokenized == 1 else replace(scale, tokenized=self.tokenized)

    @property
    def limits(self) -> Limits:
        return limits(self.context, self.scale, self.model, self.settings)

    def _unmanaged(self) -> tuple[int, Reading | None]:
        """Before Foldline has shaped a request, the store's usage stands in, unless the history is far larger."""
        first, last, context = self.database.nth(self.id, ["assistant"], 1), self.history.last_response, self.context
        opening = usage_of(first).prompt if first else 0
        fixed = opening if 2_000 <= opening <= 60_000 else USUAL_FIXED
        if last is None or not context.steps:
            return fixed, None
        before = fixed + context.offsets[context.steps[-1]]
        reading = Reading(self.history.model, context.last_step, usage_of(last).prompt, before, self.checkpoint_id)
        return fixed, reading if reading.reported >= before / 2 else None

    def _count_response(self) -> None:
        state, sent = self.state, self.state.sent
        row = self.history.response_after(sent.seq) if sent else None
        if sent is None or row is None or "error" in row.data:
            return
        usage = usage_of(row)
        reading = Reading(sent.model, sent.step, usage.prompt, sent.estimate, sent.checkpoint)
        calls = [part for part in row.data["content"] if part["type"] == "tool"]
        # A provider that runs tools itself reports the sum of its rounds.
        inflated = any(call.get("executed") for call in calls) or usage.prompt > max(
            self.model.window, 2 * sent.estimate
        )
        believed, counts = reading.credible and not inflated, state.counts_of(sent.model)
        counts.accepted |= replace(sent.load, tokens=usage.prompt if believed else 0)
        if believed:
            self._calibrate(sent, reading)
        state.sent, self.tokenized = None, 1
        state.tally = state.tally.answered(
            usage, self.model, summary=sent.asking and all(call["name"] in OWN_TOOLS for call in calls)
        )

    def _calibrate(self, sent: Sent, reading: Reading) -> None:
        counts, context = self.state.counts_of(sent.model), self.context
        before = counts.reading
        if before and sent.only_adds and before.step + 1 == sent.step:
            new = [entry for entry in context.entries[-16:] if entry.step == before.step]
            prompts_added = sum(context.body(entry) - entry.media for entry in new if entry.kind is Kind.USER)
            outputs = sum(context.shown(out, entry.step) for entry in new for out in entry.outputs if not out.media)
            added = prompts_added + outputs
            counts.plateau = counts.plateau.after(before.reported, reading.reported, added, bool(prompts_added))
        else:
            counts.plateau = Plateau()
        counts.reading = self.state.reading = reading

    def _read_state(self) -> None:
        if (stamp := records.stamp(self._state_path)) != self._state_stamp:
            self._state_stamp, self.state_error = stamp, None
            try:
                self.state = records.read(self._state_path, State) or self.state
            except records.Unreadable as error:
                self.state_error = error

    def save(self) -> None:
        if isinstance(self.state_error, records.TooNew):
            return
        if isinstance(self.state_error, records.Damaged):
            self._state_path.replace(self._state_path.with_suffix(f".{time.time_ns()}.damaged"))
        records.write(self._state_path, self.state)
        self._state_stamp, self.state_error = records.stamp(self._state_path), None
        self.journal.append([])  # what a fork inherits must outlive its parent
