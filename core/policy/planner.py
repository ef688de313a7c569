"""The one decision before each request: prune, ask for a summary, or let the guard act."""

import math
from dataclasses import dataclass, replace

from foldline.core.policy import fold
from foldline.core.policy.context import Context
from foldline.core.policy.guard import Rescue, plan_rescue
from foldline.core.policy.model import Model
from foldline.core.policy.prune import Prune, Reason, plan_prune
from foldline.core.policy.settings import Settings
from foldline.core.policy.size import ASK_TOKENS, Limits, Scale, limits

SUMMARY_TOKENS = 2_000  # of a usual summary
_SPARING = 1 / 4  # of the fold's limit: a prune that frees less would soon be followed by the fold anyway
# Money alone would fold every few dozen steps, and each fold loses detail. So what only a fold can remove must first
# fill this much of the room that `exact` gives it: `lean` writes about three summaries for each of `exact`'s.
_LEAN_SHARE = 0.3


@dataclass(frozen=True, slots=True)
class Moment:
    idle: float = 0  # seconds since the last request
    may_fold: bool = True  # false in the cooldown, without the tool, or after the model has ignored several requests
    asking: bool = False  # the request already carries one of Foldline's


@dataclass(frozen=True, slots=True)
class Decision:
    """To apply in this order."""

    prune: Prune | None = None
    rescue: Rescue | None = None
    fold: bool = False


def tail_steps(model: Model, settings: Settings) -> int:
    return 0 if model.local else settings.protected_turns


def summary_tokens(model: Model, usual: int = SUMMARY_TOKENS) -> int:
    return min(usual, model.window // 16)


def decide(context: Context, scale: Scale, model: Model, settings: Settings, moment: Moment) -> Decision:
    bounds, size = limits(context, scale, model, settings), scale.size(context)
    prune = plan_prune(context, model.tariff, moment.idle) if model.prunes else None
    folding = False
    if settings.auto and moment.may_fold and not moment.asking:
        folding = _fold_due(context, scale, model, settings, bounds)
        spared = size - context.stale.tokens * scale.ratio <= (1 - _SPARING) * bounds.fold_at
        if folding and spared and not model.local:
            prune, folding = prune or Prune(context.stale.through, Reason.SPARES_FOLD), False
        folding = folding or _lean_point(context, scale, model, settings, bounds) <= size
    if (folding or moment.asking) and prune and prune.reason is not Reason.CACHE_EXPIRED:
        prune = None  # the summary is cheapest from a warm cache
    if size + ASK_TOKENS <= bounds.ceiling and context.files <= bounds.files:
        return Decision(prune, None, folding)
    rest = context.pruned(prune.through) if prune else context
    return Decision(prune, plan_rescue(rest, scale, bounds, folding or moment.asking), folding)


def profile_limits(context: Context, scale: Scale, model: Model, settings: Settings) -> Limits:
    """The limits, with the fold where the session's profile is expected to bring it."""
    bounds = limits(context, scale, model, settings)
    return replace(bounds, fold_at=round(min(bounds.fold_at, _lean_point(context, scale, model, settings, bounds))))


def _fold_due(context: Context, scale: Scale, model: Model, settings: Settings, bounds: Limits) -> bool:
    if not scale.overhead < bounds.fold_at <= scale.size(context):
        return False
    span = fold.span(context, tail_steps(model, settings))
    # A fold that frees next to nothing would be due again at once.
    return span is not None and span.tokens * scale.ratio + scale.unexplained >= (bounds.fold_at - scale.overhead) / 10


def _lean_point(context: Context, scale: Scale, model: Model, settings: Settings, bounds: Limits) -> float:
    """The size at which `lean` folds. It is at or below the present size only when that fold is due."""
    room = bounds.fold_at - scale.overhead
    if settings.profile != "lean" or not model.prunes or room <= 0:
        return math.inf
    span = fold.span(context, tail_steps(model, settings))
    freed = span.tokens * scale.ratio if span else 0
    kept, tariff = scale.size(context) - freed, model.tariff
    summary = summary_tokens(model)
    asking = (kept + freed) * tariff.read + ASK_TOKENS * tariff.write + summary * tariff.output
    cost = asking + tariff.rewrite_cost(kept - scale.overhead + summary)
    rent = max(context.history_rent * scale.ratio, 1) * tariff.read
    # Rent grows with the square of the history's length.
    return kept + max(freed * math.sqrt(cost / rent), _LEAN_SHARE * room + context.stale.tokens * scale.ratio)
