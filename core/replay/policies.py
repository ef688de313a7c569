"""What happens before each step: under OpenCode's own compaction, and under Foldline."""

from bisect import bisect_left

from foldline.core.policy import fold
from foldline.core.policy.decide import Decision, Moment, decide, tail_steps
from foldline.core.policy.squash import squash_due
from foldline.core.policy.transcript import Change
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
        playback.commit(Change.FOLD, slice(None), playback.summarize(Change.FOLD), span.last_step)


def managed(playback: Playback) -> None:
    """The engine's decisions, with a model that always writes the summary that it is asked for."""
    model, settings = playback.model, playback.settings
    may_fold = playback.step - playback.folded_at >= fold.COOLDOWN and settings.permission != "deny"
    if not _apply(playback, Moment(playback.idle, may_fold)).fold:
        return
    if span := fold.span(playback.context, tail_steps(model, settings)):
        change = Change.HANDOFF if model.local else Change.FOLD
        blocks = len(playback.context.blocks)
        _checkpoint(playback, change, slice(blocks, None), playback.summarize(change), span.last_step)
    while squash_due(playback.context, playback.last_change, model.window):
        _apply(playback, Moment(asking=True))
        older_half = slice(max(len(playback.context.blocks) // 2, 2))
        _checkpoint(playback, Change.SQUASH, older_half, playback.summarize(Change.SQUASH))
    _apply(playback, Moment(may_fold=False))


def _apply(playback: Playback, moment: Moment) -> Decision:
    decision = decide(playback.context, playback.scale, playback.model, playback.settings, moment)
    if decision.prune:
        playback.context = playback.context.pruned(decision.prune.through)
    if rescue := decision.rescue:
        playback.context = playback.context.hiding(rescue.hidden)
        if shed := rescue.shed:
            blocks = playback.context.blocks
            extends = bool(blocks) and blocks[-1].origin is Change.GUARD
            _checkpoint(playback, Change.GUARD, slice(len(blocks) - extends, None), shed.budget, shed.span.last_step)
    return decision


def _checkpoint(playback: Playback, change: Change, replaced: slice, tokens: int, last_step: int = 0) -> None:
    playback.commit(change, replaced, tokens, last_step)
    if playback.context.stale.tokens and not playback.model.local:
        playback.context = playback.context.pruned(playback.context.stale.through)
