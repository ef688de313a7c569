"""When stale outputs become stubs."""

from dataclasses import dataclass
from enum import StrEnum
from itertools import accumulate

from foldline.core.policy.context import Context
from foldline.core.policy.model import Tariff

BREAK_EVEN = 2 / 3
_WORTH_A_WAIT = 2  # times the usual pace at which outputs go stale
_ALMOST = 0.99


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
    if due <= 0:
        return 1
    paid = context.stale.rent * tariff.read / due
    if paid < 1:
        return paid
    return _ALMOST if _more_is_coming(context) else 1


def _more_is_coming(context: Context) -> bool:
    """Large outputs that a prune just missed would pay rent until the next one, which costs more than a short wait."""
    pace = context.stale.tokens / context.stale.steps
    coming = enumerate(accumulate(context.recent_savings), 1)
    return any(tokens > _WORTH_A_WAIT * pace * wait for wait, tokens in coming)


def plan_prune(context: Context, tariff: Tariff, idle: float) -> Prune | None:
    if not context.stale.tokens:
        return None
    if idle > tariff.lifetime:
        return Prune(context.stale.through, Reason.CACHE_EXPIRED)
    if progress(context, tariff) >= 1:
        return Prune(context.stale.through, Reason.PAID_OFF)
    return None
