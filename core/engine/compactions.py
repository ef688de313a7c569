"""Requests other than the agent's steps: compactions, whoever started them, and side requests."""

from foldline.core.edits.cuts import make_cut
from foldline.core.edits.guarding import fitted
from foldline.core.engine import moves, shape, summaries
from foldline.core.engine.managed import Managed
from foldline.core.engine.protocol import Commit, Request, Send
from foldline.core.engine.turns import remind_of_mode
from foldline.core.policy import budgets, tools, turn
from foldline.core.policy.transcript import Change
from foldline.core.session.session import Session

_NATIVE_AUTO = (
    "Foldline: OpenCode's own auto-compaction ran. The blocks were kept, but the two will keep getting in each "
    'other\'s way. Set "compaction": {"auto": false} in opencode.json; `foldline doctor` names the file.'
)


def before_compaction(managed: Managed, request: Request) -> Commit | Send:
    session = managed.session
    running = next(session.host.compactions(session.id), None)
    started_by = running.started_by if running else "user"
    if started_by == "user" or (started_by == "opencode" and not session.settings.enabled):
        summaries.cancel(managed, "The session was compacted before the summary came.")
        managed.note(tally=session.state.tally.reset())
        return side_request(managed.session, request)
    if started_by == "opencode":
        managed.notify(_NATIVE_AUTO)
        moves.make(managed, turn.native_compaction(session.state.turn))
    if not (session := managed.session).state.cuts:
        managed.apply(cut=make_cut(session, Change.CARRY, session.context.blocks, "Kept the blocks as they are"))
    reminds = started_by == "foldline" and _a_step_follows(managed.session)
    return Commit(shape.committing(managed.session), remind_of_mode(managed.session) if reminds else [])


def _a_step_follows(session: Session) -> bool:
    last = session.history.last_response
    at_work = last is not None and last.finish == "tool-calls" and not session.history.ownership.is_foldlines
    return at_work or bool(session.host.inbox(session.id))


def side_request(session: Session, request: Request) -> Send:
    """The managed view, made to fit if need be, with nothing recorded."""
    composed = fitted(session)
    size = session.scale.size(composed.context)
    return Send(
        shape=shape.for_one_request(session, composed),
        templated=session.model.templated,
        max_tokens=budgets.answer_cap(request.max_tokens, size, composed.context, session.model, session.limits),
        caching=shape.caching_of(session, None),
        hide_tools=tools.withheld(session.context, session.settings, request.other_tools, session.state.turn.commanded),
    )
