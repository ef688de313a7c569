"""The blocks that squashes have merged, each in its last version. Those in `b2` go by `b2.1`, `b2.2` and so on."""

from collections.abc import Iterator, Sequence

from foldline.core.policy import refs
from foldline.core.policy.transcript import Block
from foldline.core.session.history import own_checkpoints
from foldline.core.session.session import Session


def merged_blocks(session: Session) -> dict[str, Block]:
    """By ref. An edit gives a block a new id, so the ids in a squash name the newest versions."""
    blocks = session.context.blocks
    known = _find(session, blocks)
    return {
        refs.part_of(refs.label(index), number): part
        for index, block in enumerate(blocks)
        for number, part in enumerate(_parts(block, known), 1)
    }


def parts_of(session: Session, block: Block) -> list[Block]:
    """The blocks that it merged, as far as they are still stored."""
    known = _find(session, [block])
    return [known[part] for part in block.merged if part in known]


def squashed_last(session: Session) -> Block | None:
    """By the order of the checkpoints, since the clock may have stepped."""
    squashed = [block for block in session.context.blocks if block.merged]
    for _, checkpoint in own_checkpoints(session.host, session.id, session.history.until) if squashed[1:] else ():
        older = {block.merged for block in checkpoint.blocks}
        if newer := [block for block in squashed if block.merged not in older]:
            return newer[-1]
    return squashed[-1] if squashed else None


def _find(session: Session, blocks: Sequence[Block]) -> dict[str, Block]:
    wanted, known = {part for block in blocks for part in block.merged}, dict[str, Block]()
    earlier = _earlier(session)
    while wanted - known.keys() and (block := next(earlier, None)):
        if block.id in wanted:
            known[block.id] = block
            wanted.update(block.merged)
    return known


def _earlier(session: Session) -> Iterator[Block]:
    """The newest first, so that a squash comes before its parts. What an undo hides is left out."""
    for cut in reversed(session.state.cuts):
        yield from cut.blocks
    for _, checkpoint in own_checkpoints(session.host, session.id, session.history.until):
        yield from checkpoint.blocks
    yield from session.sources.legacy.blocks(session.id)


def _parts(block: Block, known: dict[str, Block]) -> Iterator[Block]:
    for part in filter(None, map(known.get, block.merged)):
        yield part
        yield from _parts(part, known)
