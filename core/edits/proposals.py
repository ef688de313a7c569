"""What each of the user's commands would do. The app and CLI show it beforehand, and the engine applies the same."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from foldline.core.edits.cuts import make_cut
from foldline.core.errors import FoldlineError
from foldline.core.host.checkpoint import Cut, checkpoint_in, compactions, new_id, steps_of
from foldline.core.policy import fold, overrides, wording
from foldline.core.policy.context import Context
from foldline.core.policy.describe import describe_policy
from foldline.core.policy.planner import tail_steps
from foldline.core.policy.prune import Reason, prune_with
from foldline.core.policy.squash import squash_range
from foldline.core.policy.transcript import Block, Change, Kind, Status, copy_ref, label
from foldline.core.session.compose import missing
from foldline.core.session.history import passages_between
from foldline.core.session.session import Session
from foldline.core.state.commands import MAX_INSTRUCTION, Command
from foldline.core.state.journal import Mark

MAX_SUMMARY_CHARS = 400_000
_PIN_SHARE = 0.5  # of the room before a fold


@dataclass(frozen=True, slots=True)
class Proposal:
    what: str  # said beforehand
    outcome: str = ""  # said afterwards
    marks: tuple[Mark, ...] = ()
    cut: Cut | None = None
    adds: int = 0  # tokens; negative where it frees some
    rewritten: int = 0  # tokens that lose their cache
    effect: str = ""  # `adds` and `rewritten` in words, with the price


def propose(session: Session, command: Command) -> Proposal:
    """Raises FoldlineError, with the reason, if the command is refused."""
    if command.action == "auto":
        return _auto(session, command)
    if session.info.undone_from:
        raise FoldlineError("An undo is staged, and this would make it final. Redo it or send a prompt first.")
    if not session.settings.enabled:
        raise FoldlineError('Foldline is switched off here. Remove "enabled": false from compress.jsonc.')
    return _PROPOSERS[command.action](session, command)


def _auto(session: Session, command: Command) -> Proposal:
    changed = overrides.change(session.overrides, command.text.split())
    said = describe_policy(changed.over(session.loaded.settings), session.model)
    return Proposal(said, said, (session.mark("policy", overrides=changed),) if changed != session.overrides else ())


def _asking(session: Session, command: Command, what: str) -> Proposal:
    if len(command.text) > MAX_INSTRUCTION:
        raise FoldlineError(f"The instruction is over {MAX_INSTRUCTION:,} characters. Shorten it.")
    if session.settings.permission == "deny" and not (session.model.local and command.action == "fold"):
        raise FoldlineError('The model may not call the tool: tools.compress.permission is "deny" in compress.jsonc.')
    return Proposal(what, effect="The agent writes the summary, which takes one request.")


def _fold(session: Session, command: Command) -> Proposal:
    tail = tail_steps(session.model, session.settings)
    span = fold.span(session.context, tail)
    if span is None:
        raise FoldlineError(f"Nothing to fold yet: a fold keeps the newest {wording.plural(tail, 'step')} verbatim.")
    size = wording.tokens(span.tokens * session.scale.ratio)
    return _asking(session, command, f"Fold {steps_of(span)} ({size} tokens) into a new block.")


def block_index(blocks: Sequence[Block], block_id: str) -> int:
    index = next((index for index, block in enumerate(blocks) if block.id == block_id), None)
    if index is None:
        raise FoldlineError("The blocks have changed since you chose. Look at them again, then choose anew.")
    return index


def chosen_range(blocks: Sequence[Block], ids: Sequence[str]) -> slice:
    first, *_, last = (block_index(blocks, block_id) for block_id in (ids[0], *ids))
    return squash_range(blocks, label(first), label(last))


def _squash(session: Session, command: Command) -> Proposal:
    blocks = session.context.blocks
    if len(blocks) < 2:
        raise FoldlineError(f"A squash merges two or more blocks, and this session has {len(blocks)}.")
    if not command.blocks:
        return _asking(session, command, "Merge a range of old blocks that the agent chooses.")
    chosen = chosen_range(blocks, command.blocks)
    return _asking(session, command, f"Merge {label(chosen.start)} to {label(chosen.stop - 1)} into one block.")


def _status(context: Context, ref: str) -> Status | None:
    """None for what a block covers."""
    for entry in reversed(context.entries):
        if entry.ref in (ref, copy_ref(ref)):
            return context.status(entry)
        for output in entry.outputs:
            if output.ref == ref:
                return context.status(entry, output)
    return None


def _pin(session: Session, command: Command) -> Proposal:
    original, pinned = session.original(command.ref), session.context.hidden.pinned
    if original.source == "block":
        raise FoldlineError("A block is always sent. Pin a message or an output.")
    if original.ref in pinned:
        raise FoldlineError(f"{original.ref} is pinned already.")
    scale = session.scale
    total = round(sum(session.count(session.original(ref).text) for ref in (*pinned, original.ref)) * scale.ratio)
    room = round((session.limits.fold_at - scale.overhead - session.context.block_tokens * scale.ratio) * _PIN_SHARE)
    if total > room:
        raise FoldlineError(
            f"That pin leaves no room to work: pins would take {total:,} tokens, and at most {max(room, 0):,} "
            "may be pinned here. Unpin something, or use a larger window."
        )
    marks = [session.mark("pin", ref=original.ref, seq=original.seq)]
    if _status(session.context, original.ref) in (Status.PRUNED, Status.CLIPPED):
        marks.append(session.mark("restore", ref=original.ref))
    return priced(session, f"Pin {original.heading}.", f"Pinned {original.ref}.", marks)


def _unpin(session: Session, command: Command) -> Proposal:
    original = session.original(command.ref)
    if original.ref not in session.context.hidden.pinned:
        raise FoldlineError(f"{original.ref} is not pinned.")
    marks = [
        session.mark("unpin", ref=original.ref, seq=original.seq),
        session.mark("drop", ref=copy_ref(original.ref)),
    ]
    return priced(session, f"Unpin {original.heading}.", f"Unpinned {original.ref}.", marks)


def _restore(session: Session, command: Command) -> Proposal:
    original = session.original(command.ref)
    if _status(session.context, original.ref) not in (None, Status.PRUNED, Status.CLIPPED):
        raise FoldlineError(f"The model sees {original.ref} already.")
    marks = [session.mark("restore", ref=original.ref)]
    return priced(session, f"Restore {original.heading}, until a fold covers it.", f"Restored {original.ref}.", marks)


def _prune(session: Session, command: Command) -> Proposal:
    stale = session.context.stale
    if not stale.tokens:
        raise FoldlineError("Nothing to prune: no prunable output is older than the newest 10 steps.")
    freed = round(stale.tokens * session.scale.ratio)
    marks = [session.mark("prune", through=stale.through, freed=freed, reason=Reason.ASKED)]
    return priced(
        session, f"Prune outputs up to step {stale.through}.", f"Pruned {wording.tokens(freed)} tokens.", marks
    )


def _one_block(session: Session, command: Command) -> tuple[list[Block], int]:
    blocks = list(session.context.blocks)
    if not command.blocks:
        raise FoldlineError("There are no blocks yet.")
    return blocks, block_index(blocks, command.blocks[0])


def _edit(session: Session, command: Command) -> Proposal:
    blocks, index = _one_block(session, command)
    summary = command.text.strip()
    if not summary or len(summary) > MAX_SUMMARY_CHARS:
        raise FoldlineError(f"A summary must have from 1 to {MAX_SUMMARY_CHARS:,} characters. The block is unchanged.")
    # Once the user has put words into a mechanical block, the guard may no longer rewrite it.
    origin = Change.EDIT if blocks[index].origin is Change.GUARD else blocks[index].origin
    blocks[index] = replace(blocks[index], id=new_id(), summary=summary, origin=origin, digest=None)
    cut = make_cut(session, Change.EDIT, blocks, f"Edited {label(index)}: {blocks[index].topic}")
    return priced(session, f"Replace the summary of {label(index)}.", cut.note, cut=cut)


def _unsquash(session: Session, command: Command) -> Proposal:
    blocks, index = _one_block(session, command)
    wanted = blocks[index].merged
    if not wanted:
        raise FoldlineError(f"{label(index)} did not come from a squash.")
    checkpoints = map(checkpoint_in, compactions(session.database, session.id))
    earlier = (checkpoint.blocks for checkpoint in checkpoints if checkpoint)
    source = next((old for old in earlier if set(wanted) <= {block.id for block in old}), None)
    parts = [block for block in source or session.legacy.blocks(session.id) if block.id in wanted]
    if len(parts) != len(wanted):
        raise FoldlineError(f"The blocks that {label(index)} merged are no longer in OpenCode's store.")
    blocks[index : index + 1] = parts
    cut = make_cut(session, Change.UNSQUASH, blocks, f"Unsquashed {label(index)} into {len(parts)} blocks")
    return priced(session, f"Bring back the {len(parts)} blocks that {label(index)} merged.", cut.note, cut=cut)


def _unfold(session: Session, command: Command) -> Proposal:
    blocks, index = _one_block(session, command)
    if index != len(blocks) - 1:
        raise FoldlineError(f"Only the newest block, {label(len(blocks) - 1)}, can be unfolded.")
    block = blocks.pop()
    after = max((old.last_step for old in blocks if old.last_step < block.first_step), default=0)
    if reset := next((row for row in compactions(session.database, session.id) if not checkpoint_in(row)), None):
        after = max(after, session.database.counts(session.id, reset.seq).get("assistant", 0))
    passages = passages_between(session.database, session.id, after, block.last_step)
    whole = ((passage, passage.entry(session.count)) for passage in passages)
    steps = [passage for passage, entry in whole if entry.kind is not Kind.OWN and (passage.body or entry.media)]
    # The cooldown starts anew, so that the fold does not come straight back.
    note = f"Unfolded {label(index)}: {steps_of(block)} are back"
    cut = make_cut(session, Change.UNFOLD, blocks, note, restored=steps, folded_at=session.history.step)
    return priced(session, f"Replace {label(index)} with its {steps_of(block)}.", note, cut=cut)


def priced(session: Session, what: str, outcome: str, marks: Sequence[Mark] = (), cut: Cut | None = None) -> Proposal:
    cuts, scale, tariff = [cut] if cut else [], session.scale, session.model.tariff
    after = session.compose(marks, cuts).context
    if copies := [session.mark("copy", ref=ref) for ref in missing(after)]:
        marks = [*marks, *copies]
        after = session.compose(marks, cuts).context
    if cut and (prune := prune_with(cut.change, after, session.model)):
        after = after.pruned(prune.through)
    size, ceiling = scale.size(after), session.limits.ceiling
    adds = size - scale.size(session.context)
    if adds > 0 and size > ceiling:
        raise FoldlineError(f"That does not fit: it takes the context to {size:,} tokens, and {ceiling:,} is the most.")
    rewritten = rewritten_tokens(session, session.context, after)
    price = f", about {wording.dollars(tariff.rewrite_cost(rewritten))}" if tariff.priced else ""
    cache = f"rewrites {wording.tokens(rewritten)} cached tokens{price}" if rewritten else "costs no cache rewrite"
    effect = f"{'Frees' if adds < 0 else 'Adds'} {wording.tokens(abs(adds))} tokens and {cache}."
    return Proposal(what, outcome, tuple(marks), cut, adds, rewritten, effect)


def rewritten_tokens(session: Session, before: Context, after: Context) -> int:
    """What loses its cache, unless that has expired anyway."""
    model, first = session.model, before.first_change(after, len(before.entries))
    if first is None or time.time() - session.requested > model.tariff.lifetime:
        return 0
    if not model.local:
        # A hosted cache is read only up to a marker, and before the end Foldline keeps just one: the anchor.
        anchor = before.anchor if model.tariff.anchored else None
        first = next((index for index, entry in enumerate(before.entries[: first + 1]) if entry is anchor), 0)
    return round(after.tokens_from(first) * session.scale.ratio)


_PROPOSERS: dict[str, Callable[[Session, Command], Proposal]] = {
    "fold": _fold,
    "squash": _squash,
    "pin": _pin,
    "unpin": _unpin,
    "restore": _restore,
    "prune": _prune,
    "edit": _edit,
    "unsquash": _unsquash,
    "unfold": _unfold,
}
