"""All that the pane reads and writes for the session that it shows. One thread at a time, never the event loop's."""

import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from foldline.app.editor import kept_if_refused
from foldline.core.disk import paths, records
from foldline.core.disk.vocabulary import load_counter
from foldline.core.edits.price import Proposal
from foldline.core.edits.proposals import propose
from foldline.core.errors import FoldlineError
from foldline.core.host.api import Host, NoStore, StoreBusy
from foldline.core.host.connect import open_host
from foldline.core.policy.context import Context
from foldline.core.session.reader import SessionReader
from foldline.core.session.session import Revision, Session
from foldline.core.state import commands, engines, migration, stores
from foldline.core.state.commands import Command
from foldline.core.views.series import Course, Series
from foldline.core.views.view import View, view_of

P = ParamSpec("P")
T = TypeVar("T")
_SHOWN_SECONDS = {"done": 8, "failed": 20}


@dataclass(frozen=True, slots=True)
class Snapshot:
    view: View
    course: Course | None  # None in a session's first snapshot, which does not wait for its whole history
    connected: bool
    commands: tuple[Command, ...] = ()  # those under way, and the one that has just ended
    pinned: frozenset[str] = frozenset()
    revision: Revision | None = None
    stale: bool = False  # the store is locked, so this is the last view


@dataclass(frozen=True, slots=True)
class Missing:
    """Why there is no session to show, and what to do next."""

    title: str
    advice: str
    retry: bool = False


class Reader:
    def __init__(self, directory: Path) -> None:
        self.directory = self.project = directory
        self._host: Host | None = None
        self._chosen: Path | None = None
        self._opened: object = None  # the store's path and inode
        self._session: SessionReader | None = None
        self._series: Series | None = None
        self._exact: SessionReader | None = None  # counts with a real tokenizer
        self._exact_read: tuple[object, Context] | None = None
        self._last: Snapshot | None = None
        self._refused: list[Command] = []
        self._ended: dict[str, float] = {}  # command: when it was first seen to have ended
        self._counter = cache(load_counter)
        self._counting = threading.Lock()

    def read(self, wanted: str | None) -> Snapshot | Missing:
        """The session `wanted`, or else the directory's active one."""
        try:
            self._chosen = stores.choose(self.directory, wanted, self._chosen)
            if wanted is None:
                if (active := self._store().active_session(self.directory)) is None:
                    advice = f"Start OpenCode in {self.directory} and send a prompt. It will show here at once."
                    return Missing("No session here yet", advice)
                wanted = active.id
            self._last = self._snapshot(wanted)
        except StoreBusy as error:
            return replace(self._last, stale=True) if self._last else Missing("Waiting", str(error), retry=True)
        except FoldlineError as error:
            self._session = self._last = None
            return Missing("No OpenCode data yet" if isinstance(error, NoStore) else "Nothing to show", str(error))
        return self._last

    def _store(self) -> Host:
        stamp = records.stamp(paths.database())
        opened = paths.store_dir(), stamp and stamp[0]
        if self._host is None or opened != self._opened:
            self.close()
            migration.adopt()
            self._host, self._opened = open_host(), opened
        return self._host

    def aside(self, query: Callable[Concatenate[Host, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """For slow work on any thread: it shares nothing with the session that is shown."""
        with closing(open_host()) as host:
            return query(host, *args, **kwargs)

    def close(self) -> None:
        if self._host:
            self._host.close()
        self._host = self._session = None

    def session(self, session_id: str) -> Session:
        """Up to date."""
        host = self._store()
        if self._session is None or self._session.id != session_id:
            self._session, self._series, self._exact = SessionReader(host, session_id), None, None
        session = self._session.read()
        self.project = session.info.directory
        return session

    def _snapshot(self, session_id: str) -> Snapshot:
        session = self.session(session_id)
        course = self._series.course(session) if self._series else None
        if course:  # not before the first paint
            session.history.leave_bookmark()
        self._series = self._series or Series(session)
        view = view_of(session, self._exact_context(session))
        connected, pinned = engines.connected(self.project), session.context.hidden.pinned
        return Snapshot(view, course, connected, self._commands(session_id), pinned, session.revision)

    def _exact_context(self, session: Session) -> Context | None:
        if (exact := self._exact) is None or exact.id != session.id:
            return None
        # Most reads find nothing new, since a streaming step counts only once it has ended.
        version = (exact, session.revision, session.history.last_seq)
        if self._exact_read is None or self._exact_read[0] != version:
            self._exact_read = version, exact.read().context
        return self._exact_read[1]

    def _commands(self, session_id: str) -> tuple[Command, ...]:
        own = (command for command in self._refused if command.session == session_id)
        current = sorted((*map(self._checked, commands.recent(session_id)), *own), key=lambda command: command.id)
        shown = [command for command in current if not command.finished]
        for command in current:
            if command.finished and command.id not in self._ended:
                seen_running = self._last is not None and command.id in {old.id for old in self._last.commands}
                self._ended[command.id] = time.monotonic() - (0 if seen_running else abs(command.age))
        last = max((one for one in current if one.finished), key=lambda one: self._ended[one.id], default=None)
        if last and time.monotonic() - self._ended[last.id] < _SHOWN_SECONDS[last.stage]:
            shown.insert(0, last)
        return tuple(shown)

    def _checked(self, command: Command) -> Command:
        if not command.finished:
            with suppress(OSError, records.Unreadable):
                return commands.check(command, self.project)
        return command

    def propose(self, command: Command) -> Proposal:
        with kept_if_refused(command.text if command.action == "edit" else ""):
            return propose(self.session(command.session), command)

    def submit(self, command: Command) -> None:
        """A refusal shows as a failed command."""
        command = Command(command.session, command.action, command.text, command.blocks, command.ref)  # sent now
        try:
            self.propose(command)
            commands.submit(command, self.project)
        except FoldlineError as error:
            self._refused = [replace(command, stage="failed", message=str(error))]

    def toggle_auto(self, session_id: str) -> None:
        """From the policy as it stands now, so that two quick presses cancel out."""
        if isinstance(state := self.read(session_id), Snapshot):
            self.submit(Command(session_id, "auto", "off" if state.view.settings.auto else "on"))

    def count_exactly(self, session_id: str) -> None:
        """Slow, so it takes a thread and a connection of its own, and hands over the result."""
        with self._counting, suppress(FoldlineError):
            if self._shows(session_id) and (count := self._counter()):
                exact = SessionReader(open_host(), session_id, count)
                exact.read()
                self._exact = exact

    def _shows(self, session_id: str) -> bool:
        return (session := self._session) is not None and session.id == session_id
