"""What the pane adds to Textual's thread workers: calls in a fixed order, and quitting while a worker is busy."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class CallQueue:
    """Calls that one long-lived worker runs in order. A worker for each read costs more CPU, and keeps no order."""

    def __init__(self) -> None:
        self._calls: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._serving = threading.Lock()

    def submit(self, work: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self._calls.put(partial(_run_unless_cancelled, work, future))
        return future

    def serve(self) -> None:
        """The body of the thread worker. It returns after `close`."""
        with self._serving:
            while call := self._calls.get():
                call()

    def close(self) -> None:
        """Waits for the calls submitted so far."""
        self._calls.put(None)
        with self._serving:
            pass


class DaemonExecutor(ThreadPoolExecutor):
    """Runs each job on a daemon thread of its own.

    Textual runs thread workers on the event loop's default executor. Python waits for the usual one's threads before it
    exits, so a download or a long replay would hold up quitting. asyncio accepts only a `ThreadPoolExecutor` there.
    """

    def submit(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future: Future[T] = Future()
        work = partial(function, *args, **kwargs)
        threading.Thread(target=_run_unless_cancelled, args=(work, future), daemon=True).start()
        return future


def _run_unless_cancelled(work: Callable[[], T], future: Future[T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(work())
        except BaseException as error:  # noqa: BLE001  (whoever awaits the future gets the error)
            future.set_exception(error)
