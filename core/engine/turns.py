"""The edges of a turn: the user's prompt, the moment before idle, and the end."""

from foldline.core import prompts
from foldline.core.engine import actions, asks, changes
from foldline.core.engine.protocol import Action, Ended
from foldline.core.engine.refusals import recover
from foldline.core.engine.steps import finish_waiting
from foldline.core.policy.transcript import Change
from foldline.core.store.session import Session


def notices(session: Session, idle: bool) -> list[Action]:
    """Posted only between turns: one posted during a turn's last step would cause another request."""
    changes.note_problems(session)
    untold, session.state.untold = session.state.untold, []
    return [] if session.info.parent else [actions.marker(session, text, idle=idle) for text in untold]


def wake(session: Session) -> Action:
    kind = session.state.ask.kind if session.state.ask else "summary"
    return actions.marker(session, f"Foldline: asking for a {kind}.", wake=True, idle=True)


def before_idle(session: Session) -> list[Action]:
    judged, woken, state = asks.settle(session), session.history.woken, session.state
    handed_off = bool(state.cuts) and session.last_change is Change.HANDOFF
    todo = [actions.commit(session)] if state.cuts and not session.history.bare else []
    cut_short = judged is not None and judged.kind == "handoff" and not woken
    if cut_short and not handed_off:
        todo.append(actions.marker(session, "Foldline: no usable handoff; carrying on.", wake=True, resumes=True))
    elif cut_short and (session.settings.local.auto_resume or session.info.parent):
        text = session.settings.local.resume_prompt or prompts.render("resume")
        todo.append(actions.say(session, text, "Foldline: resuming after the handoff."))
    elif state.ask and state.ask.command:
        todo.append(wake(session))
    return todo


def after_turn(session: Session, ended: Ended) -> list[Action]:
    if session.info.busy:  # the next turn has begun
        return []
    finish_waiting(session)
    if ended.outcome == "failed" and not session.history.woken and recover(session, 400, ended.error, clearing=False):
        # Over a WebSocket there is no response for the bridge to turn into a retry.
        return [actions.say(session, prompts.render("resume-overflow"), "Foldline: resuming with a smaller request.")]
    ask = session.state.ask
    if ask and ask.command and not ask.attempts and ask.sent_at is None and ended.outcome != "failed":
        return [wake(session)]
    if ask and ask.command:
        asks.abandon(session, f"No summary came: {ended.error or 'the turn was ' + ended.outcome}.")
    return notices(session, idle=True)
