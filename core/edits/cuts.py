"""Makes the cuts that change a session's blocks."""

import time
from collections.abc import Sequence
from dataclasses import replace

from foldline.core.host.checkpoint import Cut, block_passages, new_id, steps_of
from foldline.core.host.passages import Passage
from foldline.core.policy.fold import Span, superseded
from foldline.core.policy.transcript import Block, Change, label
from foldline.core.policy.wording import one_line
from foldline.core.session.compose import missing
from foldline.core.session.session import Session


def make_cut(
    session: Session,
    change: Change,
    blocks: Sequence[Block],
    note: str,
    last_step: int = 0,
    restored: Sequence[Passage] = (),
    folded_at: int | None = None,
) -> Cut:
    history, cut_id = session.history, new_id()
    head = (*block_passages(blocks, cut_id), *restored)
    folded_at = session.folded_at if folded_at is None else folded_at
    cut = Cut(
        cut_id, change, history.last_seq, len(session.journal.marks), last_step, tuple(blocks), head, note, folded_at
    )
    if not session.context.hidden.pinned:
        return cut
    pins = missing(session.compose(cuts=[cut]).context)
    return replace(cut, head=(*head, *(session.copy(ref, 0, cut.seq) for ref in pins)))


def folding(session: Session, block: Block, answered_at: int | None = None, extra: Sequence[Passage] = ()) -> Cut:
    blocks = session.context.blocks
    replaced = superseded(blocks, block.origin)
    if replaced:
        before = block.tokens_before + sum(old.tokens_before for old in replaced)
        block = replace(block, first_step=replaced[0].first_step, tokens_before=before)
    kept = [old for old in blocks if old not in replaced]
    verb = {Change.FOLD: "Folded", Change.HANDOFF: "Handed off", Change.GUARD: "The guard folded"}[block.origin]
    note = f"{verb} {steps_of(block)} into {label(len(kept))}: {block.topic}"
    return make_cut(session, block.origin, [*kept, block], note, block.last_step, extra, answered_at)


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
    note = f"Squashed {label(chosen.start)} to {label(chosen.stop - 1)} into {label(chosen.start)}: {one_line(topic)}"
    return make_cut(session, Change.SQUASH, blocks, note, restored=extra)
