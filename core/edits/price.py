"""What a change to a session would add to its context, and cost in cache."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from foldline.core.errors import FoldlineError
from foldline.core.policy import wording
from foldline.core.policy.context import Context
from foldline.core.policy.copies import missing
from foldline.core.policy.marks import Copied, Mark
from foldline.core.policy.prune import prune_with
from foldline.core.session.session import Session
from foldline.core.state.cut import Cut


@dataclass(frozen=True, slots=True)
class Proposal:
    what: str  # said beforehand
    outcome: str = ""  # said afterwards
    marks: tuple[Mark, ...] = ()
    cut: Cut | None = None
    effect: str = ""  # the tokens that it adds and rewrites, with their price


def priced(session: Session, what: str, outcome: str, marks: Sequence[Mark] = (), cut: Cut | None = None) -> Proposal:
    """Raises FoldlineError if the context would no longer fit."""
    tariff, after = session.model.tariff, session.with_changes(marks, cut).context
    if copies := [Copied(*session.now, ref) for ref in missing(after)]:
        marks = [*marks, *copies]
        after = session.with_changes(marks, cut).context
    if cut and (prune := prune_with(cut.change, after, session.model)):
        after = after.pruned(prune.through)
    size, ceiling = session.scale.size(after), session.limits.ceiling
    adds = size - session.size
    if adds > 0 and size > ceiling:
        raise FoldlineError(f"That does not fit: it takes the context to {size:,} tokens, and {ceiling:,} is the most.")
    rewritten = rewritten_tokens(session, after)
    price = f", about {wording.dollars(tariff.rewrite_cost(rewritten))}" if tariff.priced else ""
    cache = f"rewrites {wording.tokens(rewritten)} cached tokens{price}" if rewritten else "costs no cache rewrite"
    effect = f"{'Frees' if adds < 0 else 'Adds'} {wording.tokens(abs(adds))} tokens and {cache}."
    return Proposal(what, outcome, tuple(marks), cut, effect)


def rewritten_tokens(session: Session, after: Context) -> int:
    """What loses its cache, unless that has expired anyway."""
    before, model = session.context, session.model
    first = before.first_change(after, len(before.entries))
    if first is None or time.time() - session.requested > model.tariff.lifetime:
        return 0
    if not model.local:
        # A hosted cache is read only up to a cache breakpoint, and before the end Foldline keeps just one: the anchor.
        anchor = before.anchor if model.tariff.anchored else None
        first = next((index for index, entry in enumerate(before.entries[: first + 1]) if entry is anchor), 0)
    return round(after.tokens_from(first) * session.scale.ratio)
