"""Work that a newer request makes pointless."""

from collections.abc import Callable, Coroutine
from typing import cast

from textual.dom import DOMNode
from textual.worker import WorkType


def restart(node: DOMNode, work: Callable[[], Coroutine[None, None, None]]) -> None:
    """Runs `work` in a worker, in place of any that this node restarted with the same function before."""
    node.run_worker(cast("WorkType[None]", work), group=work.__name__, exclusive=True)
