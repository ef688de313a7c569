"""Keeps the pane up to date, and its I/O off the event loop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import Concatenate, ParamSpec, TypeVar

from foldline.app.pane.reader import Missing, Reader, Snapshot
from foldline.core.host.opencode2.store import Database
from foldline.core.session.session import Session
from foldline.core.state.commands import Command

P = ParamSpec("P")
T = TypeVar("T")
_REST = 0.09  # seconds between reads, since a streaming reply changes the store all the time


class Feed:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self._thread = ThreadPoolExecutor(1, "reader")
        self._changed = asyncio.Event()
        self._hurried = asyncio.Event()
        self._stop = threading.Event()
        self._watcher: threading.Thread | None = None
        self._counted = ""
        self._unwatched = False

    async def call(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """On the reader's thread, in order."""
        return await asyncio.wrap_future(self._thread.submit(function, *args, **kwargs))

    async def ask(
        self, session: str, query: Callable[Concatenate[Session, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self.call(lambda: query(self.reader.session(session), *args, **kwargs))

    @staticmethod
    async def aside(query: Callable[Concatenate[Database, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """For slow work: on a thread and a connection of its own, so that the pane stays live."""

        def run() -> T:
            with closing(Database()) as database:
                return query(database, *args, **kwargs)

        return await asyncio.to_thread(run)

    async def submit(self, command: Command) -> None:
        await self.call(self.reader.submit, command)
        self.hurry()

    async def toggle_auto(self, session: str) -> None:
        await self.call(self.reader.toggle_auto, session)
        self.hurry()

    def poke(self) -> None:
        self._changed.set()

    def hurry(self) -> None:
        """For the user's own action, which does not wait for the rest between reads."""
        self._changed.set()
        self._hurried.set()

    async def follow(self, wanted: Callable[[], str | None], show: Callable[[Snapshot | Missing], None]) -> None:
        while True:
            self._changed.clear()
            self._hurried.clear()
            state = await self.call(self.reader.read, wanted())
            show(state)
            await _wait(self._hurried, _REST)
            self._start_background(state)
            await _wait(self._changed, 1 if self._unwatched else _recheck_after(state))

    def _start_background(self, state: Snapshot | Missing) -> None:
        loop = asyncio.get_running_loop()
        if self._watcher is None:
            self._watcher = threading.Thread(target=self._watch, args=(loop,), daemon=True)
            self._watcher.start()
        if isinstance(state, Snapshot) and state.course is not None and state.view.info.id != self._counted:
            self._counted = state.view.info.id
            # A daemon, because a download of the vocabulary must not hold up quitting.
            threading.Thread(target=self._count, args=(loop, self._counted), daemon=True).start()

    def _watch(self, loop: asyncio.AbstractEventLoop) -> None:
        from foldline.core.views.watch import changes

        try:
            for _ in changes(lambda: self.reader.project, self._stop):
                loop.call_soon_threadsafe(self.poke)
        except OSError:  # the system has no watches left
            self._unwatched = True
            loop.call_soon_threadsafe(self.poke)

    def _count(self, loop: asyncio.AbstractEventLoop, session: str) -> None:
        if not self._stop.wait(1):
            self.reader.count_exactly(session)
            if not self._stop.is_set():
                loop.call_soon_threadsafe(self.poke)

    def close(self) -> None:
        self._stop.set()
        if self._watcher:
            self._watcher.join()
        self._thread.submit(self.reader.close)
        self._thread.shutdown()


async def _wait(event: asyncio.Event, seconds: float | None) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


def _recheck_after(state: Snapshot | Missing) -> float | None:
    """Seconds until something may have changed that no file will tell of."""
    if isinstance(state, Missing):
        return 0.25 if state.retry else None
    if state.course is None or state.stale:
        return 0.25 if state.stale else 0
    if state.commands:
        return 1  # one may time out, or have been shown for long enough
    return 5 if state.connected and state.view.info.busy else None  # OpenCode may be killed
