"""What happens before each step: under OpenCode's own compaction, and under Foldline."""

from bisect import bisect_left
from collections.abc import Sequence

from foldline.core.policy import fold
from foldline.core.policy.guard import Rescue, plan_rescue
from foldline.core.policy.planner import Decision, Moment, decide, tail_steps
from foldline.core.policy.prune import prune_with
from foldline.core.policy.size import limits
from foldline.core.policy.squash import squash_due
from foldline.core.policy.transcript import Block, Change
from foldline.core.replay.playback import Playback

NATIVE_RATIO = 0.9
NATIVE_KEEPS = 15_000


def native(playback: Playback) -> None:
    context, scale, window = playback.context, playback.scale, playback.model.window
    if (scale.fixed + context.tokens) * scale.ratio < NATIVE_RATIO * window:
        return
    kept = min(NATIVE_KEEPS, window // 4) / scale.ratio
    covered = bisect_left(context.steps, context.tokens - kept, key=context.offsets.__getitem__)
    if span := fold.span(context, len(context.steps) - covered):
        playback.commit(Change.FOLD, playback.summarize(Change.FOLD, span.tokens), context.blocks, span.last_step)


def managed(playback: Playback) -> None:
    """The engine's decisions, with a model that always writes the summary that it is asked for."""
    model, settings = playback.model, playback.settings
    has_tools = settings.permission != "deny"
    may_fold = playback.step - playback.folded_at >= fold.COOLDOWN and (has_tools or model.local)
    folding = _apply(playback, Moment(playback.idle, may_fold)).fold
    if folding and (span := fold.span(playback.context, tail_steps(model, settings))):
        change = Change.HANDOFF if model.local else Change.FOLD
        replaced = fold.superseded(playback.context.blocks, change)
        _checkpoint(playback, change, playback.summarize(change, span.tokens), replaced, span.last_step)
    elif not folding and not (has_tools and _squash_due(playback)):
        return
    while has_tools and _squash_due(playback):
        _apply(playback, Moment(asking=True))
        context = playback.context
        older_half = context.blocks[: max(len(context.blocks) // 2, 2)]
        tokens = playback.summarize(Change.SQUASH, context.offsets[len(older_half)])
        _checkpoint(playback, Change.SQUASH, tokens, older_half)
    _apply(playback, Moment(may_fold=False))


def _squash_due(playback: Playback) -> bool:
    return squash_due(playback.context, playback.last_change, playback.model.window)


def _apply(playback: Playback, moment: Moment) -> Decision:
    decision = decide(playback.context, playback.scale, playback.model, playback.settings, moment)
    if decision.prune:
        playback.context = playback.context.pruned(decision.prune.through)
    if decision.rescue:
        _guard(playback, decision.rescue)
        # A second pass, as in the engine: the first only guesses what its cut leaves.
        bounds = limits(playback.context, playback.scale, playback.model, playback.settings)
        _guard(playback, plan_rescue(playback.context, playback.scale, bounds, asking=False))
    return decision


def _guard(playback: Playback, rescue: Rescue | None) -> None:
    if rescue:
        playback.context = playback.context.hiding(rescue.hidden)
        if shed := rescue.shed:
            extended = fold.superseded(playback.context.blocks, Change.GUARD)
            _checkpoint(playback, Change.GUARD, shed.budget, extended, shed.span.last_step)


def _checkpoint(playback: Playback, change: Change, tokens: int, replaced: Sequence[Block], last_step: int = 0) -> None:
    playback.commit(change, tokens, replaced, last_step)
    if prune := prune_with(change, playback.context, playback.model):
        playback.context = playback.context.pruned(prune.through)
