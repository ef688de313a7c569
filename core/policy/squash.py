"""When blocks are merged, and which ranges are legal."""

import re
from collections.abc import Sequence

from foldline.core.errors import FoldlineError
from foldline.core.policy.context import Context
from foldline.core.policy.transcript import Block, Change, label

MAX_BLOCKS = 7
MAX_SUMMARY_CHARS = 100_000
_ADDS_OR_MERGES = (Change.FOLD, Change.GUARD, Change.SQUASH)


def squash_due(context: Context, last_change: Change | None, window: int) -> bool:
    """Only after a fold or a squash: blocks that the user has just taken apart stay apart."""
    blocks = context.blocks
    if len(blocks) < 2 or last_change not in _ADDS_OR_MERGES:
        return False
    return (
        len(blocks) > MAX_BLOCKS
        or sum(len(block.summary) for block in blocks) > MAX_SUMMARY_CHARS
        or context.block_tokens > window // 3
    )


def position(blocks: Sequence[Block], name: str) -> int:
    """The index of the block called `b2`, `[b2]` or `2`."""
    number = re.fullmatch(r"\[?b?([0-9]{1,6})\]?", name.strip().lower())
    if number and int(number[1]) < len(blocks):
        return int(number[1])
    there = {0: "there are no blocks yet", 1: "there is only b0"}.get(len(blocks))
    raise FoldlineError(f"There is no block {name[:40]!r}: {there or f'use b0 to {label(len(blocks) - 1)}'}.")


def squash_range(blocks: Sequence[Block], first: str, last: str) -> slice:
    start, end = position(blocks, first), position(blocks, last)
    if start > end:
        raise FoldlineError(f"The range is reversed: go from {label(end)} to {label(start)}.")
    if start == end:
        raise FoldlineError("A squash merges two or more blocks: give a range that ends on a later one.")
    return slice(start, end + 1)
