"""Requests other than the agent's steps: compactions, whoever started them, and side requests."""

from foldline.core.edits.cuts import carrying
from foldline.core.edits.guarding import fitted
from foldline.core.engine import moves, shape, summaries, trials
from foldline.core.engine.managed import Managed
from foldline.core.engine.protocol import Act, Commit, Request, Send, Store, Storing
from foldline.core.engine.turns import remind_of_mode
from foldline.core.policy import budgets, tools, turn
from foldline.core.policy.turn import Phase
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
    if not managed.session.state.cuts:
        managed.apply(cut=carrying(managed.session))
    reminds = started_by == "foldline" and _a_step_follows(managed.session)
    return Commit(shape.committing(managed.session), remind_of_mode(managed.session) if reminds else [])


def before_storing(managed: Managed, event: Storing) -> Store | Act:
    trials.settle(managed, answering=event.in_step)
    session, history = managed.session, managed.session.history
    # A checkpoint must not come between an ask and the judging of its answer.
    if not session.state.cuts or session.info.undone_from or (event.in_step and session.state.turn.phase is Phase.SENT):
        return Act()
    goes_on = event.in_step and not (event.message and history.ownership.is_foldlines)
    committing = shape.committing(session, without=[event.message])
    return Store(committing, event.message or history.last_id, len(history.seqs), goes_on)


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
