"""Lets the pane quit while a thread worker is still busy."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class DaemonExecutor(ThreadPoolExecutor):
    """Runs each job on a daemon thread of its own.

    Textual runs thread workers on the event loop's default executor. Python waits for the usual one's threads before it
    exits, so a download or a long replay would hold up quitting. asyncio accepts only a `ThreadPoolExecutor` there.
    """

    def submit(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future: Future[T] = Future()

        def run() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function(*args, **kwargs))
                except BaseException as error:  # noqa: BLE001  (whoever awaits the future gets the error)
                    future.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        return future
