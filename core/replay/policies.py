"""What happens before each step: under OpenCode's own compaction, and under Foldline."""

from bisect import bisect_left
from collections.abc import Sequence

from foldline.core.policy import fold
from foldline.core.policy.planner import Facts, StepPlan, plan_step
from foldline.core.policy.prune import prune_with
from foldline.core.policy.size import limits
from foldline.core.policy.transcript import Block, Change
from foldline.core.policy.turn import AskKind
from foldline.core.replay.playback import Playback

NATIVE_RATIO = 0.9
NATIVE_KEEPS = 15_000


def native(playback: Playback) -> None:
    context, scale, window = playback.context, playback.scale, playback.model.window
    if (scale.preamble + context.tokens) * scale.ratio < NATIVE_RATIO * window:
        return
    kept = min(NATIVE_KEEPS, window // 4) / scale.ratio
    covered = bisect_left(context.steps, context.tokens - kept, key=context.offsets.__getitem__)
    if span := fold.span(context, len(context.steps) - covered):
        playback.commit(Change.FOLD, playback.summarize(Change.FOLD, span.tokens), context.blocks, span.last_step)


def managed(playback: Playback) -> None:
    """The engine's plans, with a model that always writes the summary that it is asked for."""
    while ask := carry_out(playback, plan_step(facts_of(playback))):
        if not summarize(playback, ask):
            return


def facts_of(playback: Playback) -> Facts:
    context, scale, model, settings = playback.context, playback.scale, playback.model, playback.settings
    return Facts(
        context,
        scale,
        limits(context, scale, model, settings),
        model,
        settings,
        idle=playback.idle,
        since_fold=playback.step - playback.folded_at,
        last_change=playback.last_change,
        has_tools=settings.permission != "deny",
    )


def carry_out(playback: Playback, plan: StepPlan) -> AskKind | None:
    """Prunes and guards. Returns what the request then asks for."""
    if plan.prune:
        playback.context = playback.context.pruned(plan.prune.through)
    if rescue := plan.rescue:
        if shed := rescue.shed:
            extended = fold.superseded(playback.context.blocks, Change.GUARD)
            playback.commit(Change.GUARD, shed.budget, extended, shed.span.last_step)
        playback.context = playback.context.hiding(rescue.hidden)
    return plan.ask


def summarize(playback: Playback, ask: AskKind) -> bool:
    """False if the guard has left nothing to fold."""
    context, change = playback.context, Change(ask)
    if change is Change.SQUASH:
        older_half = context.blocks[: max(len(context.blocks) // 2, 2)]
        _checkpoint(playback, change, playback.summarize(change, context.offsets[len(older_half)]), older_half)
        return True
    if span := fold.span(context, fold.tail_steps(playback.model, playback.settings)):
        tokens = playback.summarize(change, span.tokens)
        _checkpoint(playback, change, tokens, fold.superseded(context.blocks, change), span.last_step)
    return span is not None


def _checkpoint(playback: Playback, change: Change, tokens: int, replaced: Sequence[Block], last_step: int = 0) -> None:
    playback.commit(change, tokens, replaced, last_step)
    if prune := prune_with(change, playback.context, playback.model):
        playback.context = playback.context.pruned(prune.through)
