"""Requests other than the agent's steps: compactions, whoever started them, and side requests."""

from foldline.core.edits.cuts import make_cut
from foldline.core.engine import actions, asks, changes, shape
from foldline.core.engine.protocol import Reply, Request
from foldline.core.engine.steps import hidden_tools, max_tokens
from foldline.core.host.checkpoint import OWN_ID
from foldline.core.policy.guard import plan_rescue
from foldline.core.policy.size import Limits
from foldline.core.policy.transcript import Change
from foldline.core.session.session import Session

_NATIVE_AUTO = (
    "Foldline: OpenCode's own auto-compaction ran. The blocks were kept, but the two will keep getting in each "
    'other\'s way. Set "compaction": {"auto": false} in opencode.json; `foldline doctor` names the file.'
)


def before_compaction(session: Session, request: Request) -> Reply:
    running = next(session.database.newest(session.id, "compaction"), None)
    automatic = running is not None and running.data.get("reason") == "auto"
    ours = running is not None and running.id.startswith(OWN_ID)
    if not ours and not (automatic and session.settings.enabled):
        asks.abandon(session, "The session was compacted before the summary came.")
        session.state.tally = session.state.tally.reset()
        return side_request(session, request)
    if automatic:
        changes.notify(session, _NATIVE_AUTO)
        if session.state.pressed:
            _make_room(session)
        session.state.pressed = not session.state.pressed
    if not session.state.cuts:
        changes.apply(
            session, cut=make_cut(session, Change.CARRY, session.context.blocks, "Kept the blocks as they are")
        )
    reminder = actions.repeat_plan_reminder(session) if not automatic and _a_step_follows(session) else []
    return Reply(shape=shape.committing(session), actions=reminder)


def _a_step_follows(session: Session) -> bool:
    last = session.history.last_response
    at_work = last is not None and last.data.get("finish") == "tool-calls" and not session.history.woken
    return at_work or bool(session.database.inbox(session.id))


def _make_room(session: Session) -> None:
    """No fold came since OpenCode last tried, and it would try again at every step."""
    ceiling = session.scale.size(session.context) - 1
    if rescue := plan_rescue(session.context, session.scale, Limits(session.model.window, ceiling, 0, 0), asking=False):
        mark, cut = changes.rescue_changes(session, rescue)
        changes.apply(session, [mark], cut)


def side_request(session: Session, request: Request) -> Reply:
    """The managed view, made to fit if need be, with nothing recorded."""
    composed = changes.fitted(session)
    size = session.scale.size(composed.context)
    return Reply(
        shape=shape.shape_of(session, composed, revision=""),
        caching=shape.caching_of(session, None),
        templated=session.model.templated,
        max_tokens=max_tokens(session, request.max_tokens, size),
        hide_tools=hidden_tools(session, request),
    )
