"""When blocks are merged, and which ranges are legal."""

from collections.abc import Sequence

from foldline.core.errors import FoldlineError
from foldline.core.policy.context import Context
from foldline.core.policy.refs import block_index, label
from foldline.core.policy.transcript import Block, Change

MAX_BLOCKS = 7
_MOST_CHARS_IN_BLOCKS = 100_000
_ADDS_OR_MERGES = (Change.FOLD, Change.GUARD, Change.SQUASH)


def squash_due(context: Context, last_change: Change | None, window: int) -> bool:
    """Only after a fold or a squash: blocks that the user has just taken apart stay apart."""
    blocks = context.blocks
    if len(blocks) < 2 or last_change not in _ADDS_OR_MERGES:
        return False
    return (
        len(blocks) > MAX_BLOCKS
        or sum(len(block.summary) for block in blocks) > _MOST_CHARS_IN_BLOCKS
        or context.block_tokens > window // 3
    )


def chosen_range(blocks: Sequence[Block], ids: Sequence[str]) -> slice:
    """The range whose blocks the user saw with these ids."""
    first, *_, last = (index_of(blocks, block_id) for block_id in (ids[0], *ids))
    return squash_range(blocks, label(first), label(last))


def index_of(blocks: Sequence[Block], block_id: str) -> int:
    index = next((index for index, block in enumerate(blocks) if block.id == block_id), None)
    if index is None:
        raise FoldlineError("The blocks have changed since you chose. Look at them again, then choose anew.")
    return index


def position(blocks: Sequence[Block], name: str) -> int:
    """The index of the block called `b2`, `[b2]` or `2`."""
    index = block_index(name)
    if index is not None and index < len(blocks):
        return index
    there = {0: "there are no blocks yet", 1: "there is only b0"}.get(len(blocks))
    raise FoldlineError(f"There is no block {name[:40]!r}: {there or f'use b0 to {label(len(blocks) - 1)}'}.")


def squash_range(blocks: Sequence[Block], first: str, last: str) -> slice:
    start, end = position(blocks, first), position(blocks, last)
    if start > end:
        raise FoldlineError(f"The range is reversed: go from {label(end)} to {label(start)}.")
    if start == end:
        raise FoldlineError("A squash merges two or more blocks: give a range that ends on a later one.")
    return slice(start, end + 1)
