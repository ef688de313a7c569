"""A session that the engine works on. Every change to a session's state or journal goes through here.

A disk that cannot be written stops none of it: the change then holds in memory.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from msgspec import structs

from foldline.core.disk import paths
from foldline.core.edits.guarding import prune_mark
from foldline.core.edits.price import rewritten_tokens
from foldline.core.engine import log
from foldline.core.host.api import Host
from foldline.core.host.config import project_config_disabled
from foldline.core.policy.copies import missing
from foldline.core.policy.marks import BlocksChanged, Copied, Mark
from foldline.core.policy.model import Listing
from foldline.core.policy.prune import prune_with
from foldline.core.session.reader import SessionReader
from foldline.core.session.session import Session
from foldline.core.state import models
from foldline.core.state.cut import Cut


class Managed:
    session: Session  # as of the newest change

    def __init__(self, host: Host, session_id: str, listing: Listing | None) -> None:
        self._reader = SessionReader(host, session_id, reads_project_config=lambda _: not project_config_disabled())
        self.refresh(listing)

    def refresh(self, listing: Listing | None) -> None:
        self._hold(self._reader.read(listing))

    def _hold(self, session: Session) -> None:
        self.session, self._reader.state_file.state = session, session.state

    def note(self, **changes: object) -> None:
        """Sets fields of the state that neither the context nor its size depends on."""
        self._hold(replace(self.session, state=structs.replace(self.session.state, **changes)))

    def revise(self, **changes: object) -> None:
        """Sets any fields of the state, and composes the session anew."""
        self._hold(self._reader.compose(structs.replace(self.session.state, **changes), self.session.terms.listing))

    def learn(self, listing: Listing) -> None:
        """Keeps what is now known of the model, for every session."""
        if listing != self.session.terms.listing:
            with suppress(OSError):
                models.remember(listing)
        self.refresh(listing)

    def record(self, marks: Sequence[Mark], **changes: object) -> None:
        self._append(marks)
        self.revise(**changes)

    def _append(self, marks: Sequence[Mark]) -> None:
        with self._writing():
            self._reader.journal.append(marks)
        for mark in marks if self.session.settings.daily_log else ():
            log.mark(self.session.id, mark)

    def apply(self, marks: Sequence[Mark] = (), cut: Cut | None = None) -> None:
        """Records a change with all that follows from it, and keeps the tally."""
        before, size = self.session, self.session.size
        self.record(marks, cuts=(*before.state.cuts, cut) if cut else before.state.cuts)
        if cut and (prune := prune_with(cut.change, self.session.context, self.session.model)):
            self.record([prune_mark(self.session, prune)])
        self.send_copies()
        after = self.session
        freed = size - after.size
        self.note(tally=after.state.tally.changed(freed, rewritten_tokens(before, after.context), after.model.tariff))
        if cut:
            self.record([BlocksChanged(*after.now, cut.change, freed, cut.what)])

    def apply_or_try(self, marks: Sequence[Mark], cut: Cut | None = None) -> None:
        """During a trial, a change only shapes the request until the provider has accepted that."""
        if trying := self.session.state.trying:
            self.revise(trying=replace(trying, changes=(*trying.changes, (tuple(marks), cut))))
        else:
            self.apply(marks, cut)

    def send_copies(self) -> None:
        if wanted := missing(self.session.context):
            self.record([Copied(*self.session.now, ref) for ref in wanted])

    def notify(self, text: str, once: bool = True) -> None:
        """Has the session say this at the next moment when that causes no request."""
        state = self.session.state
        if text not in state.given_once:
            self.note(
                notices=(*state.notices, text), given_once=(*state.given_once, text) if once else state.given_once
            )

    def take_notices(self) -> tuple[str, ...]:
        self._note_problems()
        notices = self.session.state.notices
        self.note(notices=())
        return notices

    def _note_problems(self) -> None:
        """Each is told once, and again if it comes back after being fixed."""
        state, problems = self.session.state, self.session.problems
        if problems != state.problems:
            new = (f"Foldline: {problem}" for problem in problems if problem not in state.problems)
            self.note(notices=(*state.notices, *new), problems=problems)

    def save(self) -> None:
        self._note_problems()
        with self._writing():
            self._reader.state_file.save()
            self._reader.journal.append([])  # what a fork inherits must outlive its parent

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.notify(
                f"Foldline cannot write to {paths.state_dir()}: {error.strerror}. Folds are safe in OpenCode's store, "
                "but prunes, pins and policy last only until OpenCode stops."
            )
