"""Turns the planner's prune and rescue into marks and a cut."""

from msgspec.structs import replace

from foldline.core.edits.mechanical import mechanical_cut
from foldline.core.policy.guard import Rescue, plan_rescue
from foldline.core.policy.marks import Guarded, Pruned
from foldline.core.policy.prune import Prune
from foldline.core.session.compose import Composed
from foldline.core.session.session import Session
from foldline.core.state.cut import Cut


def prune_mark(session: Session, prune: Prune) -> Pruned:
    return Pruned(*session.now, prune.through, round(session.context.stale.tokens * session.scale.ratio), prune.reason)


def rescue_changes(session: Session, rescue: Rescue) -> tuple[Guarded, Cut | None]:
    size, model, cut = session.size, session.model, mechanical_cut(session, rescue.shed) if rescue.shed else None
    if session.state.trying:
        why = f"the provider refused a request of about {size:,} tokens"
    elif session.context.files > model.files:
        why = f"the provider takes at most {model.files:.0f} images and documents"
    else:
        why = f"{size:,} tokens did not leave room for an answer in a window of {model.window:,}"
    hidden = rescue.hidden
    mark = Guarded(
        *session.now, hidden.pruned_through, dict(hidden.clips), reason=f"{', '.join(rescue.actions)}: {why}"
    )
    return replace(mark, freed=size - session.scale.size(session.with_changes([mark], cut).context)), cut


def fitted(session: Session) -> Composed:
    """The context as the guard would leave it, with nothing recorded."""
    rescue = plan_rescue(session.context, session.scale, session.limits, asking=True)
    if rescue is None:
        return session.composed
    mark, cut = rescue_changes(session, rescue)
    return session.with_changes([mark], cut)
