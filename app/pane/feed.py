"""Keeps the pane up to date, and runs all of its I/O in Textual's workers."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Concatenate, ParamSpec, TypeVar

from textual.app import App

from foldline.app.pane.reader import Missing, Reader, Snapshot
from foldline.app.pane.threads import CallQueue
from foldline.core.host.api import Host
from foldline.core.session.session import Session
from foldline.core.state.commands import Command
from foldline.widgets.work import in_thread

P = ParamSpec("P")
T = TypeVar("T")
_READ_GAP = 0.09  # least seconds between reads, since a streaming reply changes the store all the time
_COUNT_DELAY = 1  # seconds before the tokenizer loads, so that it does not slow the pane's start


class Feed:
    def __init__(self, app: App[Any], reader: Reader) -> None:
        self.reader = reader
        self._app = app
        self._reader_calls = CallQueue()
        self._read_wanted = asyncio.Event()
        self._skip_gap = asyncio.Event()
        self._closing = threading.Event()
        self._watcher_running = threading.Lock()
        self._watcher_started = False
        self._watcher_failed = False
        self._counted_session = ""

    def start(self, wanted: Callable[[], str | None], show: Callable[[Snapshot | Missing], None]) -> None:
        """Reads the session that `wanted` names and passes it to `show`, now and after every change."""
        self._app.run_worker(self._reader_calls.serve, thread=True)
        self._app.run_worker(self._follow(wanted, show))

    async def call(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Runs a function that may use the reader. Such calls run one at a time, in the order that they were made."""
        return await asyncio.wrap_future(self._reader_calls.submit(partial(function, *args, **kwargs)))

    async def query_session(
        self, session: str, query: Callable[Concatenate[Session, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Runs `query` on the up-to-date session, in turn with the reader's other calls."""
        return await self.call(lambda: query(self.reader.session(session), *args, **kwargs))

    async def aside(self, query: Callable[Concatenate[Host, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Runs a slow query through `Reader.aside`, so that the reader's other calls do not wait for it."""
        return await in_thread(self._app, lambda: self.reader.aside(query, *args, **kwargs))

    async def submit(self, command: Command) -> None:
        await self.call(self.reader.submit, command)
        self.read_now()

    async def toggle_auto(self, session: str) -> None:
        await self.call(self.reader.toggle_auto, session)
        self.read_now()

    def read_soon(self) -> None:
        """Asks for another read, once the gap after the last one has passed."""
        self._read_wanted.set()

    def read_now(self) -> None:
        """Asks for another read without the gap, so that the user's own action shows at once."""
        self._read_wanted.set()
        self._skip_gap.set()

    async def _follow(self, wanted: Callable[[], str | None], show: Callable[[Snapshot | Missing], None]) -> None:
        while True:
            self._read_wanted.clear()
            self._skip_gap.clear()
            state = await self.call(self.reader.read, wanted())
            show(state)
            await _wait(self._skip_gap, _READ_GAP)
            self._start_background(state)
            await _wait(self._read_wanted, 1 if self._watcher_failed else _recheck_after(state))

    def _start_background(self, state: Snapshot | Missing) -> None:
        """Starts the work that first paint does not need. The pane stays open if that work fails."""
        start = partial(self._app.run_worker, thread=True, exit_on_error=False)
        report_change = partial(asyncio.get_running_loop().call_soon_threadsafe, self.read_soon)
        if not self._watcher_started:
            self._watcher_started = True
            start(partial(self._watch_files, report_change))
        if isinstance(state, Snapshot) and state.course is not None and state.view.info.id != self._counted_session:
            self._counted_session = state.view.info.id
            start(partial(self._count_tokens, self._counted_session, report_change))

    def _watch_files(self, report_change: Callable[[], object]) -> None:
        with self._watcher_running:
            from foldline.core.views.watch import changes

            try:
                for _ in changes(lambda: self.reader.project, self._closing):
                    report_change()
            except OSError:  # the system has no file watches left, so `_follow` polls instead
                self._watcher_failed = True
                report_change()

    def _count_tokens(self, session: str, report_change: Callable[[], object]) -> None:
        if not self._closing.wait(_COUNT_DELAY):
            self.reader.count_exactly(session)
            if not self._closing.is_set():
                report_change()

    def close(self) -> None:
        """Waits for the file watcher and for the reader's current call, but not for a slow query or a download."""
        self._closing.set()
        # The watcher runs native code, which can abort the process if Python exits beneath it.
        with self._watcher_running:
            self._reader_calls.close()
        self.reader.close()


async def _wait(event: asyncio.Event, seconds: float | None) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


def _recheck_after(state: Snapshot | Missing) -> float | None:
    """Seconds until the next read if no file changes first, or None if only a file's change can matter."""
    if isinstance(state, Missing):
        return 0.25 if state.retry else None
    if state.stale:
        return 0.25  # the store's lock ends with no file event
    if state.course is None:
        return 0  # a session's first snapshot leaves out the chart's data
    if state.commands:
        return 1  # a command may time out, or its notice may have been shown for long enough
    return 5 if state.connected and state.view.info.busy else None  # a killed OpenCode writes nothing
