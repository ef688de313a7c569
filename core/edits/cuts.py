"""Makes the cuts that change a session's blocks."""

import time
from collections.abc import Sequence
from dataclasses import replace

from foldline.core.host.checkpoint import new_id
from foldline.core.host.passages import Passage
from foldline.core.policy.copies import missing
from foldline.core.policy.fold import Span, steps_of, superseded
from foldline.core.policy.refs import label
from foldline.core.policy.transcript import Block, Change
from foldline.core.policy.wording import one_line
from foldline.core.session.session import Session
from foldline.core.session.sources import block_passages
from foldline.core.state.cut import Cut

_VERBS = {Change.FOLD: "Folded", Change.HANDOFF: "Handed off", Change.GUARD: "The guard folded"}


def make_cut(
    session: Session,
    change: Change,
    blocks: Sequence[Block],
    what: str,
    topic: str = "",
    last_step: int = 0,
    extra: Sequence[Passage] = (),
    folded_at: int | None = None,
) -> Cut:
    """`extra` is sent besides the blocks, each passage at its own step."""
    cut_id = new_id()
    cut = Cut(
        id=cut_id,
        change=change,
        seq=session.history.last_seq,
        marks=len(session.sources.marks),
        last_step=last_step,
        blocks=tuple(blocks),
        head=(*block_passages(blocks, cut_id), *extra),
        note=f"{what}: {topic}" if topic else what,
        folded_at=session.composed.folded_at if folded_at is None else folded_at,
        what=what,
    )
    if not session.context.hidden.pinned:
        return cut
    pins = missing(session.with_changes(cut=cut).context)
    return replace(cut, head=(*cut.head, *(session.sources.copy(ref, 0, cut.seq) for ref in pins)))


def carrying(session: Session) -> Cut:
    return make_cut(session, Change.CARRY, session.context.blocks, "Kept the blocks as they are")


def folding(session: Session, block: Block, answered_at: int | None = None, extra: Sequence[Passage] = ()) -> Cut:
    blocks = session.context.blocks
    replaced = superseded(blocks, block.origin)
    if replaced:
        before = block.tokens_before + sum(old.tokens_before for old in replaced)
        block = replace(block, first_step=replaced[0].first_step, tokens_before=before)
    kept = [old for old in blocks if old not in replaced]
    what = f"{_VERBS[block.origin]} {steps_of(block)} into {label(len(kept))}"
    return make_cut(session, block.origin, [*kept, block], what, block.topic, block.last_step, extra, answered_at)


def new_block(session: Session, origin: Change, span: Span, topic: str, summary: str) -> Block:
    before = round(span.tokens * session.scale.ratio)
    return Block(new_id(), one_line(topic), summary, origin, time.time(), span.first_step, span.last_step, before)


def squashing(session: Session, chosen: slice, topic: str, summary: str, extra: Sequence[Passage] = ()) -> Cut:
    blocks = list(session.context.blocks)
    merged = blocks[chosen]
    blocks[chosen] = [
        Block(
            id=new_id(),
            topic=one_line(topic),
            summary=summary,
            origin=Change.SQUASH,
            time=time.time(),
            first_step=min(block.first_step for block in merged),
            last_step=max(block.last_step for block in merged),
            tokens_before=sum(block.tokens_before for block in merged),
            merged=tuple(block.id for block in merged),
        )
    ]
    what = f"Squashed {label(chosen.start)} to {label(chosen.stop - 1)} into {label(chosen.start)}"
    return make_cut(session, Change.SQUASH, blocks, what, one_line(topic), extra=extra)
