"""The figures that the gauge, `status` and `/compress context` all show."""

import math
from dataclasses import dataclass

from foldline.core.policy import fold, prune
from foldline.core.policy.context import Context
from foldline.core.policy.model import Model
from foldline.core.policy.planner import profile_limits
from foldline.core.policy.settings import Settings
from foldline.core.policy.size import Limits, Scale, limits


@dataclass(frozen=True, slots=True)
class Parts:
    """What fills the window. They add up to the total."""

    system: int
    blocks: int
    conversation: int
    fresh: int
    prunable: int


@dataclass(frozen=True, slots=True)
class Pending:
    """What the next prune would do. Money is in the tariff's unit."""

    tokens: int
    rent: float  # that each request pays for them
    rewrite: float  # that pruning now would cost
    progress: float  # from 0 to 1


@dataclass(frozen=True, slots=True)
class Stretch:
    steps: int
    tokens: int


@dataclass(frozen=True, slots=True)
class Figures:
    tokens: int
    limits: Limits
    parts: Parts
    pending: Pending
    steps_to_fold: int | None  # at the recent pace
    unfolded: Stretch  # what the next fold would cover
    tail: Stretch


def figures(context: Context, scale: Scale, model: Model, settings: Settings, exact: Context | None = None) -> Figures:
    """`exact` is the same context counted by a real tokenizer. It sharpens the parts and never changes the total."""
    size, bounds, tariff = (
        scale.size(context),
        profile_limits(context, scale, model, settings, limits(context, scale, model, settings)),
        model.tariff,
    )
    parts = _parts(exact or context, size, min(scale.overhead, size))
    stale = round(context.stale.tokens * scale.ratio) if model.prunes else 0
    pace = sum(context.recent_sizes) * scale.ratio / max(len(context.recent_sizes), 1)
    tail = min(fold.tail_steps(model, settings), len(context.steps))
    span = fold.span(context, tail)
    unfolded = round(span.tokens * scale.ratio) if span else 0
    return Figures(
        tokens=size,
        limits=bounds,
        parts=parts,
        pending=Pending(
            tokens=stale,
            rent=stale * tariff.read,
            rewrite=tariff.rewrite_cost(prune.rewritten(context, tariff) * scale.ratio) if stale else 0,
            progress=prune.progress(context, tariff) if stale else 0,
        ),
        steps_to_fold=max(math.ceil((bounds.fold_at - size) / pace), 0) if pace else None,
        unfolded=Stretch(len(context.steps) - tail, unfolded),
        tail=Stretch(tail, max(size - parts.system - parts.blocks - unfolded, 0)),
    )


def _parts(context: Context, size: int, system: int) -> Parts:
    share = (size - system) / context.tokens if context.tokens else 0
    blocks, prunable = int(context.block_tokens * share), int(context.stale.tokens * share)
    fresh = int((context.output_tokens - context.stale.tokens) * share)
    return Parts(system, blocks, size - system - blocks - fresh - prunable, fresh, prunable)
