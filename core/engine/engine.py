"""Routes the bridge's events and the user's commands to the sessions that they concern.

Any thread may call it, but only one at a time for each session.
"""

import os
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

from foldline.core.disk import records
from foldline.core.engine import cleanup, compactions, log, moves, protocol, steps, trials, turns
from foldline.core.engine.managed import Managed
from foldline.core.engine.protocol import Act, Away, Reply, Verdict
from foldline.core.engine.slash import run_slash
from foldline.core.engine.tools import run_tool
from foldline.core.engine.user_commands import is_working, resume_command, run_command
from foldline.core.errors import FoldlineError
from foldline.core.host.api import Action, Host, SessionInfo
from foldline.core.host.connect import open_host
from foldline.core.host.versions import too_old
from foldline.core.policy import turn
from foldline.core.policy.model import Listing
from foldline.core.policy.tokens import estimate
from foldline.core.state import commands, engines, models
from foldline.core.state.commands import Command
from foldline.core.state.session_state import last_host

_OPEN_SESSIONS = 32
_CLEAN_EVERY = 3_600


class Engine:
    def __init__(self, act: Callable[[list[Action]], None]) -> None:
        """`act` has the bridge do something apart from any reply."""
        self.presence: engines.Presence | None = None
        self._act = act
        self._lock = threading.Lock()
        self._sessions: OrderedDict[str, Managed] = OrderedDict()
        self._listings: dict[Listing, Listing] = {}  # as reported: with what has been learnt
        self._cleaned = 0.0

    @cached_property
    def host(self) -> Host:
        return open_host()

    @property
    def _host_process(self) -> int:
        return self.presence.host if self.presence else 0

    def introduce(self, hello: protocol.Hello) -> None:
        self.presence = engines.Presence(
            os.getpid(),
            hello.host,
            engines.start_time(hello.host),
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

    @contextmanager
    def _open(self, session_id: str, listing: Listing | None = None) -> Iterator[Managed]:
        """The session, up to date."""
        if managed := self._sessions.get(session_id):
            managed.refresh(listing)
        else:
            managed = Managed(self.host, session_id, listing)
        with self._lock:
            self._sessions[session_id] = managed
            self._sessions.move_to_end(session_id)
            if len(self._sessions) > _OPEN_SESSIONS:
                self._sessions.popitem(last=False)
        before = managed.session.terms.listing
        trials.settle(managed)
        yield managed
        if (after := managed.session.terms.listing) != before:  # what it has learnt holds for the others at once
            with self._lock:
                self._listings |= {listed: after for listed, known in self._listings.items() if known == before}

    def handle(self, event: protocol.Event, reply: Callable[[Reply], None]) -> None:
        if isinstance(event, protocol.Deleted):
            with self._lock:
                self._sessions.pop(event.session, None)
            cleanup.forget(self.host, event.session)
        elif isinstance(event, protocol.Debug):
            log.snapshot(event.session, event.request)
        elif self.presence and (refusal := too_old(self.presence.opencode_version)):
            raise FoldlineError(refusal)
        elif not isinstance(event, protocol.Ended) or self.host.find_session(event.session):
            return self._handle_in_session(event, reply)
        return reply(Act())

    def _handle_in_session(self, event: protocol.Event, reply: Callable[[Reply], None]) -> None:
        listing = self._listing(event.model, event.session) if isinstance(event, protocol.Request) else None
        with self._open(event.session, listing) as managed:
            answer = self._route(managed, event)
        state = managed.session.state
        # Writing the state takes longer than all the rest of an ordinary step, which can do without it if need be.
        ordinary = isinstance(event, protocol.Request) and not (state.cuts or state.turn.ask or state.trying)
        if not ordinary:
            managed.save()
        reply(answer)
        if ordinary:
            managed.save()

    def _route(self, managed: Managed, event: protocol.Event) -> Reply:
        match event:
            case protocol.Request():
                return self._request(managed, event)
            case protocol.Tool():
                return run_tool(managed, event)
            case protocol.Prompt():
                return Act(turns.before_prompt(managed))
            case protocol.Spoke():
                return Act(turns.before_reply_ends(managed.session, event.text))
            case protocol.Storing():
                return compactions.before_storing(managed, event)
            case protocol.Idle():
                return Act(turns.before_idle(managed))
            case protocol.Ended():
                return Act(turns.after_turn(managed, event))
            case protocol.Slash():
                return Act(run_slash(managed, event.text))
            case protocol.Refused():
                return Verdict(trials.try_again(managed, event.refusal)) if managed.session.settings.enabled else Away()
            case protocol.Signed():
                trials.stop_clearing(managed)
            case protocol.Stored() if not managed.session.state.cuts:
                moves.make(managed, turn.confirm(managed.session.state.turn))
        return Act()

    def _request(self, managed: Managed, request: protocol.Request) -> Reply:
        if request.preamble is not None and (request.purpose == "step" or not managed.session.state.preamble):
            managed.revise(preamble=estimate(request.preamble))
        if request.purpose == "compaction":
            return compactions.before_compaction(managed, request)
        if request.purpose == "side":
            return compactions.side_request(managed.session, request)
        if managed.session.state.host != self._host_process:
            managed.note(host=self._host_process)
        for command in commands.queued():
            if command.session == request.session and commands.claim(command):
                with _failing(command):
                    cuts = managed.session.state.cuts
                    actions = run_command(managed, command, working=True)
                    if managed.session.state.cuts == cuts:  # the step itself commits a cut, when the time is right
                        self._act(actions)
                    managed.save()
        return steps.before_step(managed, request)

    def _listing(self, reported: Listing, session_id: str) -> Listing:
        if (listing := self._listings.get(reported)) is None:
            listing = models.with_lessons(self.host.believable(reported, self.host.session(session_id).directory))
            if listing != models.stored_listing(listing.key):
                with suppress(OSError):
                    models.remember(listing)
            with self._lock:
                self._listings[reported] = listing
        return listing

    def take(self, command: Command) -> None:
        """Runs a queued command, if it is this engine's."""
        info = self.host.find_session(command.session) if command.action != "ping" else None
        # Claimed first: a huge session takes longer to open than its user waits for a claim.
        if (info and not self._is_mine(info)) or not commands.claim(command):
            return
        if command.action == "ping":
            moves.finish(command.id, "done", "The engine answers.")
            return
        with _failing(command), self._open(command.session) as managed:
            working = is_working(managed.session)
            managed.note(host=self._host_process)
            actions = run_command(managed, command, working)
            managed.save()
            self._act(actions)

    def recover(self, command: Command) -> None:
        """Picks up what an engine that died was doing."""
        if (info := self.host.find_session(command.session)) and self._is_mine(info):
            with self._open(info.id) as managed:
                actions = resume_command(managed, command)
                managed.save()
                self._act(actions)

    def _is_mine(self, info: SessionInfo) -> bool:
        """With several OpenCodes, a session belongs to the one that ran it last, else to one that has its project."""
        me, directory = self.presence, info.directory
        if me is None or not me.reaches(directory):
            return False
        others = [engine for engine in engines.live_engines() if engine.host != me.host and engine.reaches(directory)]
        if not others or (last := last_host(info.id)) == me.host:
            return True
        owned = any(engine.host == last for engine in others)
        return not owned and (me.hosts(directory) or not any(engine.hosts(directory) for engine in others))

    def tidy(self) -> None:
        if time.monotonic() - self._cleaned > _CLEAN_EVERY or not self._cleaned:
            self._cleaned = time.monotonic()
            cleanup.clean_up(self.host)
            with self._lock:
                self._listings.clear()


@contextmanager
def _failing(command: Command) -> Iterator[None]:
    """Tells the command's user if it is refused, or meets a fault."""
    try:
        yield
    except FoldlineError as error:
        moves.finish(command.id, "failed", str(error))
    except Exception:
        moves.finish(command.id, "failed", f"Foldline hit a fault. See {log.logs_dir()}.")
        raise
