"""One session as Foldline sees it. The engine, the app and the CLI all read it through this."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from foldline.core.policy.context import Context
from foldline.core.policy.model import Listing, describe
from foldline.core.policy.overrides import Overrides
from foldline.core.policy.size import USUAL_FIXED, Limits, Reading, Scale, limits
from foldline.core.policy.tokens import estimate
from foldline.core.policy.transcript import OWN_TOOLS, Change
from foldline.core.store import models, originals, records
from foldline.core.store.checkpoint import Cut, new_id
from foldline.core.store.compose import Composed, Sources, compose
from foldline.core.store.database import Database
from foldline.core.store.history import History
from foldline.core.store.journal import Journal, Mark, MarkKind
from foldline.core.store.legacy import Adopted, LegacyFile
from foldline.core.store.passages import Counter, usage_of
from foldline.core.store.settings import load_settings
from foldline.core.store.state import State, state_path


class Session:
    def __init__(
        self, database: Database, session: str, count: Counter = estimate, listing: Listing | None = None
    ) -> None:
        self.database, self.id, self.count = database, session, count
        self.info = database.session(session)
        self.journal = Journal.of(database, self.info)
        self.history = History(database, session, count, database.visible_until(self.info))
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
        self.refresh(listing)

    def refresh(self, listing: Listing | None = None) -> None:
        """Catches up with the store and the state directory. `listing` is the model of the request at hand."""
        self.info = self.database.session(self.id)
        until = self.database.visible_until(self.info)
        if until != self.history.until or not self.history.advance():
            self.history = History(self.database, self.id, self.count, until)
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
        cuts = [cut.id for cut in self._cuts]
        guessed = self.state.guessed_limits.get(self.listing.key)
        listing = replace(self.listing, learnt_limit=guessed) if guessed else self.listing
        built, marks = (history, cuts, base, listing, self.legacy.stamp), self.journal.marks[self._marks :]
        if built == self._built and all(mark.kind == "prune" and mark.seq in history.seqs for mark in marks):
            for entry in history.entries[self._taken :]:
                self.context.append(entry)
            for mark in marks:
                self.context = self.context.pruned(mark.through)
        else:
            self.settings = self.overrides.over(base)
            self.model = describe(listing, self.settings.local)
            self._adopted = self.legacy.adopted(history)
            composed = self.compose()
            self.context = composed.context
            self.supplied = composed.supplied
            self._composition = new_id()
        self._built, self._taken, self._marks = built, len(history.entries), len(self.journal.marks)

    def compose(self, marks: Sequence[Mark] = (), cuts: Sequence[Cut] = ()) -> Composed:
        """The context as it would be with these added."""
        empty = Context(protected_files=self.settings.protected_files, clears=self.model.clears)
        sources = Sources(self.history, self._adopted, empty, self.count, self.original, self._has_row)
        return compose(sources, [*self.journal.marks, *marks], [*self._cuts, *cuts])

    def _has_row(self, seq: int) -> bool:
        return seq < self.history.until and self.database.has_row(self.id, seq)

    def original(self, ref: str) -> originals.Original:
        blocks = self.context.blocks if ref.startswith("b") else ()
        return originals.look_up(self.database, self.id, self.history.until, blocks, ref)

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
        fixed, reading = (self.state.fixed, self.state.reading) if self.state.fixed else self._unmanaged()
        return Scale.calibrated(fixed, reading, self.model.key, self.checkpoint_id)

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
        state.sent, state.reading = None, reading if reading.credible and not inflated else state.reading
        state.refusals = 0
        state.tally = state.tally.answered(
            usage, self.model, summary=sent.asking and all(call["name"] in OWN_TOOLS for call in calls)
        )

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
