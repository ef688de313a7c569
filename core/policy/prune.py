"""When stale outputs become stubs."""

from dataclasses import dataclass
from enum import StrEnum

from foldline.core.policy.context import Context
from foldline.core.policy.model import Model, Tariff
from foldline.core.policy.size import Limits, Scale
from foldline.core.policy.transcript import Change

BREAK_EVEN = 2 / 3
_SPARING = 1 / 4  # of the fold's limit: a prune that frees less would soon be followed by the fold anyway


class Reason(StrEnum):
    PAID_OFF = "the rent on stale outputs has paid for the rewrite"
    CACHE_EXPIRED = "the cache had expired, so it was free"
    SPARES_FOLD = "it frees enough to put off a fold"
    CARRIED = "the cache was being rewritten anyway"
    ASKED = "you asked for it"


@dataclass(frozen=True, slots=True)
class Prune:
    through: int
    reason: Reason


def rewritten(context: Context, tariff: Tariff) -> int:
    """The tokens that would lose their cache if the stale outputs were pruned now."""
    stale = context.stale
    return context.tokens - stale.tokens - (stale.offset if tariff.anchored else 0)


def progress(context: Context, tariff: Tariff) -> float:
    """How near the next prune is: it fires at 1."""
    if not context.stale.tokens:
        return 0
    due = BREAK_EVEN * tariff.rewrite_cost(rewritten(context, tariff))
    return min(context.stale.rent * tariff.read / due, 1) if due > 0 else 1


def prune_with(change: Change, context: Context, model: Model) -> Prune | None:
    """The prune that comes free with a change to the blocks. What the user has just unfolded is there to be seen."""
    free = context.stale.tokens and change is not Change.UNFOLD and not model.local
    return Prune(context.stale.through, Reason.CARRIED) if free else None


def plan_prune(context: Context, model: Model, idle: float) -> Prune | None:
    if not context.stale.tokens or not model.prunes:
        return None
    if idle > model.tariff.lifetime:
        return Prune(context.stale.through, Reason.CACHE_EXPIRED)
    if progress(context, model.tariff) >= 1:
        return Prune(context.stale.through, Reason.PAID_OFF)
    return None


def spares_fold(context: Context, scale: Scale, model: Model, limits: Limits) -> Prune | None:
    """The prune that can take the place of a fold that is due."""
    after = scale.size(context) - context.stale.tokens * scale.ratio
    enough = after <= (1 - _SPARING) * limits.fold_at and not model.local
    return Prune(context.stale.through, Reason.SPARES_FOLD) if enough else None
