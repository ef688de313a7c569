"""Two ways to use Textual's workers: replace an outdated one, and await a blocking function."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from typing import TypeVar, cast

from textual.css.query import NoMatches
from textual.dom import DOMNode
from textual.widget import Widget
from textual.worker import WorkerCancelled, WorkerFailed, WorkType, get_current_worker

from foldline.core.errors import FoldlineError

T = TypeVar("T")
# A thread cannot be stopped, so without a limit fast typing or resizing would pile up outdated work.
_THREAD_SLOTS = threading.Semaphore(6)


def restart(widget: Widget, work: Callable[[], Awaitable[None]]) -> None:
    """Runs `work` in a worker, and cancels the widget's previous run of it."""

    async def while_open() -> None:
        try:
            await work()
        except NoMatches:
            if widget.is_running:  # a closing screen loses its widgets before its workers are cancelled
                raise

    widget.run_worker(cast("WorkType[None]", while_open), group=work.__name__, exclusive=True)


async def in_thread(node: DOMNode, work: Callable[[], T]) -> T:
    """Runs `work` in a thread worker of `node`, and returns its result or raises its error.

    Only a few of these run at once. If the caller is cancelled while it waits for its turn, `work` never runs.
    """

    def run() -> T | FoldlineError | None:
        with _THREAD_SLOTS:
            try:
                return None if get_current_worker().is_cancelled else work()
            except FoldlineError as error:
                return error  # Textual builds a traceback for a failed worker, which is too slow for a mere refusal

    worker = node.run_worker(run, thread=True, exit_on_error=False)
    try:
        result = await worker.wait()
    except WorkerFailed as failure:
        raise failure.error from None
    except WorkerCancelled:  # `wait` also raises this when it is the caller that was cancelled
        worker.cancel()
        raise asyncio.CancelledError from None
    if isinstance(result, FoldlineError):
        raise result
    return cast("T", result)
