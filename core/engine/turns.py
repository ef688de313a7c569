"""The edges of a turn: the user's prompt, the moment before idle, and the end."""

from foldline.core.engine import moves, summaries, trials
from foldline.core.engine.managed import Managed
from foldline.core.engine.protocol import Ended
from foldline.core.host.api import Action
from foldline.core.policy import replies, turn
from foldline.core.policy.refusals import Fallback
from foldline.core.policy.transcript import Change
from foldline.core.session.session import Session


def before_prompt(managed: Managed) -> list[Action]:
    managed.note(fallback=Fallback.UNUSED)
    history = managed.session.history
    newest = (
        next((entry for entry in reversed(history.entries) if entry.sets_mode), None) if history.checkpoint else None
    )
    only_in_checkpoint = newest is not None and history.seq_of[newest.ref] == history.start
    return [*_notices(managed, idle=False), *(remind_of_mode(managed.session) if only_in_checkpoint else [])]


def remind_of_mode(session: Session) -> list[Action]:
    """OpenCode cannot see its note about the agent's mode once that is inside a checkpoint."""
    notes = [entry for entry in session.context.entries if entry.sets_mode][-1:]
    passage = session.history.passages(notes).get(notes[0].ref) if notes else None
    return session.host.remind(session.id, passage.text) if passage else []


def before_idle(managed: Managed, foldlines_turn: bool | None = None) -> list[Action]:
    unanswered = summaries.judge(managed)
    session = managed.session
    stops_here = _stops_after(session, session.composed.last_change if session.state.cuts else None)
    now = moves.situation(session, foldlines_turn)
    return moves.make(managed, turn.before_idle(session.state.turn, now, resumes=unanswered and not stops_here))


def before_reply_ends(session: Session, text: str) -> list[Action]:
    """Where there is no hook before idle, a turn goes on only if something is posted before its reply is whole."""
    ask = session.state.turn.ask
    if ask is None or ask.sent_at is None or session.history.ownership.is_foldlines or replies.is_answer(text):
        return []
    change = Change(ask.kind) if ask.takes_text and replies.summary_in(text) else None
    return [] if _stops_after(session, change) else moves.resume(session, change)


def _stops_after(session: Session, change: Change | None) -> bool:
    return change is Change.HANDOFF and not session.settings.local.auto_resume and not session.info.parent


def after_turn(managed: Managed, ended: Ended) -> list[Action]:
    if ended.idle and managed.session.info.busy:
        managed.note(idle_at=managed.session.host.last_written(managed.session.id))
        managed.refresh(None)
    session = managed.session
    if session.info.busy:  # the next turn has begun
        return []
    # Not every OpenCode has a hook before idle, and the engine may have been away for it.
    missed_idle = ended.outcome == "succeeded" and session.state.turn.ask
    if missed_idle and (actions := before_idle(managed, session.history.ownership.was_foldlines)):
        return actions
    if actions := trials.after_turn(managed, ended):
        return actions
    move = turn.after_turn(managed.session.state.turn, moves.situation(managed.session), ended.outcome, ended.error)
    actions = moves.make(managed, move)
    return actions if turn.Effect.WAKE in move.effects else [*_notices(managed, idle=True), *actions]


def _notices(managed: Managed, idle: bool) -> list[Action]:
    """Posted only between turns: one posted during a turn's last step would cause another request."""
    notices, session = managed.take_notices(), managed.session
    return [] if session.info.parent else [action for text in notices for action in moves.notice(session, text, idle)]
