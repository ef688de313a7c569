"""Requests other than the agent's steps: compactions, whoever started them, and side requests."""

from foldline.core.engine import asks, changes, shape
from foldline.core.engine.protocol import Reply
from foldline.core.engine.steps import hidden_tools
from foldline.core.policy.guard import plan_rescue
from foldline.core.policy.size import Limits
from foldline.core.policy.transcript import Change
from foldline.core.store.checkpoint import OWN_ID
from foldline.core.store.cuts import make_cut
from foldline.core.store.session import Session

_NATIVE_AUTO = (
    "Foldline: OpenCode's own auto-compaction ran. The blocks were kept, but the two will keep getting in each "
    'other\'s way. Set "compaction": {"auto": false} in opencode.json; `foldline doctor` names the file.'
)


def before_compaction(session: Session) -> Reply:
    running = next(session.database.newest(session.id, "compaction"), None)
    automatic = running is not None and running.data.get("reason") == "auto"
    ours = running is not None and running.id.startswith(OWN_ID)
    if not ours and not (automatic and session.settings.enabled):
        asks.abandon(session, "The session was compacted before the summary came.")
        session.state.tally = session.state.tally.reset()
        return side_request(session)
    if automatic:
        changes.notify(session, _NATIVE_AUTO)
        if session.state.pressed:
            _make_room(session)
        session.state.pressed = not session.state.pressed
    if not session.state.cuts:
        changes.apply(
            session, cut=make_cut(session, Change.CARRY, session.context.blocks, "Kept the blocks as they are")
        )
    return Reply(shape=shape.committing(session))


def _make_room(session: Session) -> None:
    """No fold came since OpenCode last tried, and it would try again at every step."""
    ceiling = session.scale.size(session.context) - 1
    if rescue := plan_rescue(session.context, session.scale, Limits(session.model.window, ceiling, 0, 0), asking=False):
        mark, cut = changes.rescue_changes(session, rescue)
        changes.apply(session, [mark], cut)


def side_request(session: Session) -> Reply:
    """The managed view, made to fit if need be, with nothing recorded."""
    composed = changes.fitted(session)
    size = session.scale.size(composed.context)
    return Reply(
        shape=shape.shape_of(session, composed, revision=""),
        caching=shape.caching_of(session, None),
        max_tokens=min(session.model.output, session.limits.answer_room(size)),
        hide_tools=hidden_tools(session),
    )
