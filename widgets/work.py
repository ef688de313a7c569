"""Work that a newer request, or the closing of its screen, makes pointless."""

from collections.abc import Awaitable, Callable
from typing import cast

from textual.css.query import NoMatches
from textual.widget import Widget
from textual.worker import WorkType


def restart(widget: Widget, work: Callable[[], Awaitable[None]]) -> None:
    """Runs `work` in a worker, in place of any run of it that is under way."""

    async def while_open() -> None:
        try:
            await work()
        except NoMatches:
            if widget.is_running:  # a closing screen loses its widgets before its workers are cancelled
                raise

    widget.run_worker(cast("WorkType[None]", while_open), group=work.__name__, exclusive=True)
