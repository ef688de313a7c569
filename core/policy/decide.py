"""The one decision before each request: prune, ask for a summary, or let the guard act."""

from dataclasses import dataclass

from foldline.core.policy import fold
from foldline.core.policy.context import Context
from foldline.core.policy.guard import Rescue, plan_rescue
from foldline.core.policy.model import Model
from foldline.core.policy.prune import Prune, Reason, plan_prune
from foldline.core.policy.settings import Settings
from foldline.core.policy.size import Limits, Scale, limits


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


def decide(context: Context, scale: Scale, model: Model, settings: Settings, moment: Moment) -> Decision:
    bounds = limits(context, scale, model, settings)
    wanted = settings.auto and moment.may_fold and not moment.asking
    folding = wanted and _fold_due(context, scale, model, settings, bounds)
    # On a local server a prune only adds prefill.
    prune = None if model.local else plan_prune(context, model.tariff, moment.idle)
    if folding and not model.local and context.stale.tokens:
        if scale.size(context) - context.stale.tokens * scale.ratio <= 0.75 * bounds.fold_at:
            prune, folding = prune or Prune(context.stale.through, Reason.SPARES_FOLD), False
    if (folding or moment.asking) and prune and prune.reason is not Reason.CACHE_EXPIRED:
        prune = None  # the summary is cheapest from a warm cache
    if prune:
        context = context.pruned(prune.through)
    return Decision(prune, plan_rescue(context, scale, bounds, folding or moment.asking), folding)


def _fold_due(context: Context, scale: Scale, model: Model, settings: Settings, bounds: Limits) -> bool:
    if not scale.overhead < bounds.fold_at <= scale.size(context):
        return False
    span = fold.span(context, tail_steps(model, settings))
    # A fold that frees next to nothing would be due again at once.
    return span is not None and span.tokens * scale.ratio >= (bounds.fold_at - scale.overhead) / 10
