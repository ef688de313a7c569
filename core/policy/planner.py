"""Everything that is decided before a request. The engine, the replay and the property tests all call `plan_step`."""

import math
from dataclasses import dataclass, replace

from foldline.core.policy import copies, fold
from foldline.core.policy.budgets import expected_summary
from foldline.core.policy.context import Context
from foldline.core.policy.fold import tail_steps
from foldline.core.policy.guard import Rescue, plan_rescue
from foldline.core.policy.model import Model
from foldline.core.policy.prune import Prune, Reason, plan_prune, spares_fold
from foldline.core.policy.settings import Settings
from foldline.core.policy.size import ASK_TOKENS, Limits, Scale
from foldline.core.policy.squash import squash_due
from foldline.core.policy.transcript import Change
from foldline.core.policy.turn import AskKind

# Money alone would fold every few dozen steps, and each fold loses detail. So what only a fold can remove must first
# fill this much of the room that `exact` gives it: `lean` writes about three summaries for each of `exact`'s.
_LEAN_SHARE = 0.3


@dataclass(frozen=True, slots=True)
class Facts:
    context: Context
    scale: Scale
    limits: Limits
    model: Model
    settings: Settings
    idle: float = 0  # seconds since the last request
    since_fold: float = math.inf  # responses
    last_change: Change | None = None  # to the blocks
    cut_waiting: bool = False  # that change has no checkpoint yet
    has_tools: bool = True  # the request offers `compress` and `squash`
    resumable: bool = True  # the work can go on after a summary that comes as text
    may_ask: bool = True  # false while Foldline is backing off, or the agent has no steps left
    commanded: bool = False  # the request already asks for a summary that the user wants
    urged: bool = False  # OpenCode is compacting by itself, and only a fold will stop it

    @property
    def may_fold(self) -> bool:
        kind = fold_kind(self.model, self.resumable)
        can_answer = self.has_tools or takes_text(kind, self.settings, self.resumable)
        return self.settings.auto and self.may_ask and self.since_fold >= fold.COOLDOWN and can_answer


@dataclass(frozen=True, slots=True)
class StepPlan:
    """To carry out in this order."""

    prune: Prune | None = None
    rescue: Rescue | None = None
    ask: AskKind | None = None  # never beside a summary that the user has asked for


def fold_kind(model: Model, resumable: bool) -> AskKind:
    return "handoff" if model.local and resumable else "fold"


def takes_text(kind: AskKind, settings: Settings, resumable: bool) -> bool:
    """Whether the summary may come as marked text. Only a tool call can wait for the user's permission."""
    return kind == "handoff" or (kind == "fold" and resumable and settings.permission == "allow")


def plan_step(facts: Facts) -> StepPlan:
    context, scale, limits, model = facts.context, facts.scale, facts.limits, facts.model
    size, prune = scale.size(context), plan_prune(context, model, facts.idle)
    ask: AskKind | None = None
    if _squash_due(facts):
        ask = "squash"
    elif facts.may_fold and not facts.commanded:
        due = _fold_due(context, scale, model, facts.settings, limits)
        if due and (instead := spares_fold(context, scale, model, limits)):
            prune, due = prune or instead, False
        if due or facts.urged or _lean_point(context, scale, model, facts.settings, limits) <= size:
            ask = fold_kind(model, facts.resumable)
    asking = facts.commanded or ask is not None
    if asking and prune and prune.reason is not Reason.CACHE_EXPIRED:
        prune = None  # the summary is cheapest from a warm cache
    if size + ASK_TOKENS <= limits.ceiling and context.files <= limits.files:
        return StepPlan(prune, None, ask)
    rest = copies.pruned(context, prune.through) if prune else context
    return StepPlan(prune, plan_rescue(rest, scale, limits, asking), ask)


def profile_limits(context: Context, scale: Scale, model: Model, settings: Settings, bounds: Limits) -> Limits:
    """The limits, with the fold where the session's profile is expected to bring it."""
    return replace(bounds, fold_at=round(min(bounds.fold_at, _lean_point(context, scale, model, settings, bounds))))


def _squash_due(facts: Facts) -> bool:
    possible = facts.may_ask and facts.has_tools and not facts.cut_waiting and not facts.commanded
    return possible and squash_due(facts.context, facts.last_change, facts.model.window)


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
    summary = expected_summary(model)
    asking = (kept + freed) * tariff.read + ASK_TOKENS * tariff.write + summary * tariff.output
    cost = asking + tariff.rewrite_cost(kept - scale.overhead + summary)
    rent = max(context.history_rent * scale.ratio, 1) * tariff.read
    # Rent grows with the square of the history's length.
    return kept + max(freed * math.sqrt(cost / rent), _LEAN_SHARE * room + context.stale.tokens * scale.ratio)
