"""Reads a session again and again, at a cost that follows what is new. It writes nothing."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from foldline.core.host.api import Host, SessionInfo
from foldline.core.host.checkpoint import new_id
from foldline.core.policy.context import Context
from foldline.core.policy.marks import Pruned
from foldline.core.policy.model import Listing
from foldline.core.policy.size import limits
from foldline.core.policy.tokens import Counter, estimate
from foldline.core.session.choices import marks_from_choices
from foldline.core.session.compose import Composed, compose
from foldline.core.session.history import History
from foldline.core.session.legacy import LegacyFile
from foldline.core.session.session import Revision, Session
from foldline.core.session.sources import Sources
from foldline.core.session.terms import Terms, guess_for, terms_of, trial_for
from foldline.core.session.usage import scale_of, with_response
from foldline.core.settings.load import Loaded, load_settings
from foldline.core.state import engines, models
from foldline.core.state.journal import Journal
from foldline.core.state.session_state import State, StateFile


class SessionReader:
    def __init__(
        self,
        host: Host,
        session: str,
        count: Counter = estimate,
        reads_project_config: Callable[[Path], bool] = engines.reads_project_config,
    ) -> None:
        info = host.session(session)
        self.id, self.journal, self.state_file = session, Journal.of(host, info), StateFile(session)
        self._host, self._count, self._reads_project_config = host, count, reads_project_config
        self._legacy = LegacyFile(host, info)
        self._composer = _Composer()
        self._found: tuple[SessionInfo, History, Loaded] | None = None

    def read(self, listing: Listing | None = None) -> Session:
        """Catches up with the store and the state directory. `listing` is the model of the request at hand."""
        info, first = self._host.session(self.id), self._found is None
        until, reader = self._host.visible_until(info), listing.key if listing else info.model
        if self._found and self._found[1].advance_for(until, reader):
            history = self._found[1]
        else:
            history = History(self._host, self.id, self._count, until, reader)
        self.journal.advance()
        self.state_file.refresh()
        self._legacy.refresh()
        state = self.state_file.state
        if info.busy and state.idle_at and state.idle_at == self._host.last_written(self.id):
            info = replace(info, busy=False)
        self._found = info, history, load_settings(info.directory, self._reads_project_config(info.directory))
        if listing is None:
            key = info.model or history.model or (state.listing.key if state.listing else "")
            known = state.listing if state.listing and state.listing.key == key else None
            listing = known or models.listing_for(self._host, key, info.directory)
        elif listing is not state.listing:
            state = structs.replace(state, listing=listing)
        session = self.compose(state, listing)
        if first and self.journal.is_new and (marks := marks_from_choices(session)):
            self.journal.inherit(marks)
            return self.compose(state, listing)
        return session

    def compose(self, state: State, listing: Listing) -> Session:
        """The session under this state, from the rows that were last read."""
        assert self._found
        info, history, loaded = self._found
        cuts = tuple(cut for cut in state.cuts if cut.seq in history.seqs)
        if cuts != state.cuts and not info.undone_from:  # a redo would bring the others back
            state = structs.replace(state, cuts=cuts)
        tried = state.trying.changes if state.trying else ()
        cuts += tuple(cut for _, cut in tried if cut and cut.seq in history.seqs)
        tried_marks = tuple(mark for marks, _ in tried for mark in marks)
        sources = Sources(self._host, info, history, self._legacy, self._count, self.journal.marks, cuts, tried_marks)
        terms, composed, revision = self._composer.update(sources, loaded, listing, state)
        state = with_response(state, history, composed.context, terms.model)
        scale = scale_of(state, sources, composed, listing.key)
        bounds = limits(composed.context, scale, terms.model, terms.settings)
        own = (self.journal.problem, str(self.state_file.error or ""), self._legacy.problem)
        return Session(sources, terms, composed, revision, state, scale, bounds, (*loaded.problems, *filter(None, own)))


class _Composer:
    """Keeps the last context, and only appends to it and prunes it where nothing else has changed."""

    def __init__(self) -> None:
        self._last: tuple[Terms, Composed, str] | None = None
        self._inputs: object = None
        self._entries = self._marks = 0  # how many of each the last context was made from

    def update(
        self, sources: Sources, loaded: Loaded, listing: Listing, state: State
    ) -> tuple[Terms, Composed, Revision]:
        history = sources.history
        lowered = guess_for(state, listing.key), trial_for(state, listing.key)
        cuts = [cut.id for cut in sources.cuts]
        inputs = (history, cuts, sources.tried, loaded.settings, listing, lowered, sources.legacy.stamp)
        entries, marks = history.entries[self._entries :], sources.marks[self._marks :]
        prunes = [mark for mark in marks if isinstance(mark, Pruned) and sources.holds(mark)]
        # A waiting cut also covers the step that made it, and new rules may repeat old ones.
        only_grows = len(prunes) == len(marks) and not any(cuts or entry.rules for entry in entries)
        if self._last and inputs == self._inputs and only_grows:
            terms, composed, composition = self._last
            for entry in entries:
                composed.context.append(entry)
            for prune in prunes:
                composed = replace(composed, context=composed.context.pruned(prune.through))
        else:
            terms = terms_of(loaded.settings, sources.marks, sources.legacy.overrides, listing, state)
            options = Context(protected_files=terms.settings.protected_files, clears=terms.model.clears)
            composed, composition = compose(sources, options), new_id()
        self._last, self._inputs = (terms, composed, composition), inputs
        self._entries, self._marks = len(history.entries), len(sources.marks)
        return terms, composed, Revision(composition, composed.context.hidden.pruned_through)
