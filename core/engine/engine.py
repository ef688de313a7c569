"""Routes the bridge's events and the user's commands to the sessions that they concern."""

import os
import time
from collections import OrderedDict
from contextlib import suppress
from functools import cached_property

from foldline.core.disk import records
from foldline.core.engine import changes, cleanup, compactions, log, protocol, refusals, steps, turns
from foldline.core.engine.handlers import is_working, resume_command, run_command
from foldline.core.engine.protocol import Action, Reply
from foldline.core.engine.slash import run_slash
from foldline.core.engine.tools import run_tool
from foldline.core.errors import FoldlineError
from foldline.core.host.opencode2.store import Database, SessionInfo, StoreBusy
from foldline.core.policy.model import Listing
from foldline.core.policy.tokens import estimate
from foldline.core.session.session import Session
from foldline.core.state import commands, engines, models
from foldline.core.state.commands import Command
from foldline.core.state.session_state import last_host

_OPEN_SESSIONS = 32
_CLEAN_EVERY = 3_600


class Engine:
    def __init__(self) -> None:
        self.presence: engines.Presence | None = None
        self._sessions: OrderedDict[str, Session] = OrderedDict()
        self._listings: dict[Listing, Listing] = {}  # as reported: with what has been learnt
        self._cleaned = 0.0
        self._unsaved: Session | None = None

    @cached_property
    def database(self) -> Database:
        return Database()

    @property
    def _host(self) -> int:
        return self.presence.host if self.presence else 0

    def session(self, session_id: str, listing: Listing | None = None) -> Session:
        if session := self._sessions.pop(session_id, None):
            session.refresh(listing)
        else:
            session = Session(self.database, session_id, listing=listing)
        # OpenCode 2.1 has no hook before a session goes idle.
        session.resumable = not (self.presence and self.presence.opencode_version.startswith(("2.0.", "2.1.")))
        self._sessions[session_id] = session
        if len(self._sessions) > _OPEN_SESSIONS:
            self._sessions.popitem(last=False)
        return session

    def introduce(self, hello: protocol.Hello) -> None:
        started = engines.start_time(hello.host)
        self.presence = engines.Presence(
            os.getpid(),
            hello.host,
            started,
            hello.build,
            hello.version,
            tuple(hello.directories),
            all(hello.bridges.values()),
        )
        self.announce()

    def announce(self) -> None:
        if self.presence:
            with suppress(OSError):
                records.write(self.presence.path, self.presence)

    def handle(self, event: protocol.Event) -> Reply:
        if isinstance(event, protocol.Deleted):
            self._sessions.pop(event.session, None)
            cleanup.forget(self.database, event.session)
            return Reply()
        if isinstance(event, protocol.Snapshot):
            log.snapshot(event.session, event.request)
            return Reply()
        if isinstance(event, protocol.Ended) and self.database.find_session(event.session) is None:
            return Reply()
        listing = self._listing(event.model, event.session) if isinstance(event, protocol.Request) else None
        session = self.session(event.session, listing)
        before = session.listing
        refusals.settle(session)
        reply, self._unsaved = self._route(session, event), session
        self._share_lessons(session, before)
        if not isinstance(event, protocol.Request) or session.state.cuts or session.state.ask or session.state.trying:
            self.flush()
        return reply

    def _share_lessons(self, session: Session, before: Listing) -> None:
        """What one session has learnt of its model, or forgotten, holds for the others at once."""
        if session.listing != before:
            self._listings |= {listed: session.listing for listed, known in self._listings.items() if known == before}

    def flush(self) -> None:
        """After an ordinary step's reply, since the write takes longer than all the rest of it."""
        if session := self._unsaved:
            self._unsaved = None
            changes.save(session)

    def _route(self, session: Session, event: protocol.Event) -> Reply:
        match event:
            case protocol.Request():
                return self._request(session, event)
            case protocol.Tool():
                return run_tool(session, event)
            case protocol.Prompt():
                return Reply(actions=turns.before_prompt(session))
            case protocol.Idle():
                return Reply(actions=turns.before_idle(session))
            case protocol.Ended():
                return Reply(actions=turns.after_turn(session, event))
            case protocol.Slash():
                return Reply(actions=run_slash(session, event.text))
            case protocol.Refused():
                enabled = session.settings.enabled
                return Reply(again=enabled and refusals.try_again(session, event.refusal), native=not enabled)
            case protocol.Signed():
                refusals.stop_clearing(session)
            case protocol.Stored() if not session.state.cuts:
                steps.finish_waiting(session)
        return Reply()

    def _request(self, session: Session, request: protocol.Request) -> Reply:
        if request.fixed is not None and (request.purpose == "step" or not session.state.fixed):
            session.state.fixed = estimate(request.fixed)
        if request.purpose == "compaction":
            return compactions.before_compaction(session, request)
        if request.purpose == "side":
            return compactions.side_request(session, request)
        session.state.host = self._host
        todo: list[Action] = []
        for command in commands.queued():
            if command.session == session.id and commands.claim(command):
                todo += self._run(command, requesting=session)
        reply = steps.before_step(session, request)
        reply.actions[:0] = (action for action in todo if action.call == "remember")  # the step itself commits a cut
        return reply

    def _listing(self, reported: Listing, session_id: str) -> Listing:
        if reported not in self._listings:
            self._listings[reported] = listing = models.reconciled(
                reported, self.database.session(session_id).directory
            )
            if listing != models.stored_listing(listing.key):
                with suppress(OSError):
                    models.remember(listing)
        return self._listings[reported]

    def take_commands(self) -> list[Action]:
        todo: list[Action] = []
        for command in commands.queued():
            with suppress(StoreBusy):
                todo += self._take(command)
        return todo

    def _take(self, command: Command) -> list[Action]:
        info = self.database.find_session(command.session) if command.action != "ping" else None
        # Claimed first: a huge session takes longer to open than its user waits for a claim.
        if (info and not self._mine(info)) or not commands.claim(command):
            return []
        if command.action == "ping":
            changes.finish(command.id, "done", "The engine answers.")
            return []
        return self._run(command)

    def _run(self, command: Command, requesting: Session | None = None) -> list[Action]:
        outcome: tuple[commands.Stage, str] = ("failed", f"Foldline hit a fault. See {log.logs_dir()}.")
        try:
            session = requesting or self.session(command.session)
            working = bool(requesting) or is_working(session)
            session.state.host = self._host
            before = session.listing
            message, todo = run_command(session, command, working)
            self._share_lessons(session, before)
            changes.save(session)
            outcome = ("done", message)
        except FoldlineError as error:
            outcome, todo = ("failed", str(error)), []
        finally:
            if outcome[1]:
                changes.finish(command.id, *outcome)
        return todo

    def _mine(self, info: SessionInfo) -> bool:
        """With several OpenCodes, a session belongs to the one that ran it last, else to one that has its project."""
        me, directory = self.presence, info.directory
        if me is None or not me.reaches(directory):
            return False
        others = [engine for engine in engines.live_engines() if engine.host != me.host and engine.reaches(directory)]
        if not others or (last := last_host(info.id)) == me.host:
            return True
        owned = any(engine.host == last for engine in others)
        return not owned and (me.hosts(directory) or not any(engine.hosts(directory) for engine in others))

    def recover_commands(self) -> list[Action]:
        """Picks up what an engine that died was doing."""
        todo: list[Action] = []
        for command in commands.running():
            if (info := self.database.find_session(command.session)) and self._mine(info):
                session = self.session(info.id)
                todo += resume_command(session, command)
                changes.save(session)
        return todo

    def tidy(self) -> None:
        if time.monotonic() - self._cleaned > _CLEAN_EVERY or not self._cleaned:
            self._cleaned = time.monotonic()
            cleanup.clean_up(self.database)
            self._listings.clear()
