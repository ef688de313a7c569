"""What each of the user's commands would do. The app and CLI show it beforehand, and the engine applies the same."""

from collections.abc import Callable
from dataclasses import replace

from foldline.core.edits.cuts import make_cut
from foldline.core.edits.price import Proposal, priced
from foldline.core.errors import FoldlineError
from foldline.core.host.checkpoint import new_id
from foldline.core.policy import fold, overrides, refs, wording
from foldline.core.policy.budgets import MAX_SUMMARY_CHARS, pin_budget
from foldline.core.policy.context import Context
from foldline.core.policy.describe import describe_policy
from foldline.core.policy.fold import steps_of, tail_steps
from foldline.core.policy.marks import Dropped, Mark, Pinned, PolicySet, Pruned, Restored, Unpinned
from foldline.core.policy.prune import Reason
from foldline.core.policy.refs import RefKind, copy_ref, label
from foldline.core.policy.squash import chosen_range, index_of
from foldline.core.policy.transcript import Block, Change, Kind, Status
from foldline.core.session.history import passages_between
from foldline.core.session.merged import parts_of
from foldline.core.session.session import Session
from foldline.core.state.commands import MAX_INSTRUCTION, Command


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
    changed = overrides.change(session.terms.overrides, command.text.split())
    said = describe_policy(changed.over(session.terms.configured), session.model)
    return Proposal(said, said, (PolicySet(*session.now, changed),) if changed != session.terms.overrides else ())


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
    if refs.kind_of(original.ref) is RefKind.BLOCK:
        raise FoldlineError("A block is always sent. Pin a message or an output.")
    if original.ref in pinned:
        raise FoldlineError(f"{original.ref} is pinned already.")
    total = round(
        sum(session.count(session.original(ref).text) for ref in (*pinned, original.ref)) * session.scale.ratio
    )
    if total > (room := pin_budget(session.context, session.scale, session.limits)):
        raise FoldlineError(
            f"That pin leaves no room to work: pins would take {total:,} tokens, and at most {room:,} "
            "may be pinned here. Unpin something, or use a larger window."
        )
    marks: list[Mark] = [Pinned(original.seq, *session.now[1:], original.ref)]
    if _status(session.context, original.ref) in (Status.PRUNED, Status.CLIPPED):
        marks.append(Restored(*session.now, original.ref))
    return priced(session, f"Pin {original.heading}.", f"Pinned {original.ref}.", marks)


def _unpin(session: Session, command: Command) -> Proposal:
    original = session.original(command.ref)
    if original.ref not in session.context.hidden.pinned:
        raise FoldlineError(f"{original.ref} is not pinned.")
    marks: list[Mark] = [
        Unpinned(original.seq, *session.now[1:], original.ref),
        Dropped(*session.now, copy_ref(original.ref)),
    ]
    return priced(session, f"Unpin {original.heading}.", f"Unpinned {original.ref}.", marks)


def _restore(session: Session, command: Command) -> Proposal:
    original = session.original(command.ref)
    if _status(session.context, original.ref) not in (None, Status.PRUNED, Status.CLIPPED):
        raise FoldlineError(f"The model sees {original.ref} already.")
    marks = [Restored(*session.now, original.ref)]
    return priced(session, f"Restore {original.heading}, until a fold covers it.", f"Restored {original.ref}.", marks)


def _prune(session: Session, command: Command) -> Proposal:
    stale = session.context.stale
    if not stale.tokens:
        raise FoldlineError("Nothing to prune: no prunable output is older than the newest 10 steps.")
    freed = round(stale.tokens * session.scale.ratio)
    marks = [Pruned(*session.now, stale.through, freed, Reason.ASKED)]
    return priced(
        session, f"Prune outputs up to step {stale.through}.", f"Pruned {wording.tokens(freed)} tokens.", marks
    )


def _one_block(session: Session, command: Command) -> tuple[list[Block], int]:
    blocks = list(session.context.blocks)
    if not command.blocks:
        raise FoldlineError("There are no blocks yet.")
    return blocks, index_of(blocks, command.blocks[0])


def _edit(session: Session, command: Command) -> Proposal:
    blocks, index = _one_block(session, command)
    summary = command.text.strip()
    if not summary or len(summary) > MAX_SUMMARY_CHARS:
        raise FoldlineError(f"A summary must have from 1 to {MAX_SUMMARY_CHARS:,} characters. The block is unchanged.")
    # Once the user has put words into a mechanical block, the guard may no longer rewrite it.
    origin = Change.EDIT if blocks[index].origin is Change.GUARD else blocks[index].origin
    blocks[index] = replace(blocks[index], id=new_id(), summary=summary, origin=origin, digest=None)
    cut = make_cut(session, Change.EDIT, blocks, f"Edited {label(index)}", blocks[index].topic)
    return priced(session, f"Replace the summary of {label(index)}.", cut.note, cut=cut)


def _unsquash(session: Session, command: Command) -> Proposal:
    blocks, index = _one_block(session, command)
    wanted = blocks[index].merged
    if not wanted:
        raise FoldlineError(f"{label(index)} did not come from a squash.")
    parts = parts_of(session, blocks[index])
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
    completed = (row for row in session.host.compactions(session.id) if row.status == "completed")
    if reset := next((row for row in completed if row.stored is None), None):  # by OpenCode's own compaction
        after = max(after, session.host.counts(session.id, reset.seq)[RefKind.STEP])
    passages = passages_between(session.host, session.id, after, block.last_step)
    whole = ((passage, passage.entry(session.count)) for passage in passages)
    steps = [passage for passage, entry in whole if entry.kind is not Kind.OWN and (passage.body or entry.media)]
    # The cooldown starts anew, so that the fold does not come straight back.
    what, back = f"Unfolded {label(index)}", f"{steps_of(block)} are back"
    cut = make_cut(session, Change.UNFOLD, blocks, what, back, extra=steps, folded_at=session.history.step)
    return priced(session, f"Replace {label(index)} with its {steps_of(block)}.", cut.note, cut=cut)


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
