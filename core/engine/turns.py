"""The edges of a turn: the user's prompt, the moment before idle, and the end."""

from foldline.core import prompts
from foldline.core.engine import actions, asks, changes
from foldline.core.engine.protocol import Action, Ended
from foldline.core.engine.refusals import recover
from foldline.core.engine.steps import finish_waiting
from foldline.core.policy.transcript import Change
from foldline.core.store.session import Session
from foldline.core.store.state import Ask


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
    todo = [actions.commit(session)] if state.cuts and not session.history.bare else []
    if judged and not woken and (resume := _resume(session, judged)):
        return todo + resume
    if session.info.parent and not woken:  # stopping it after the summary would cost its parent the answer
        asks.abandon(session, "The subagent finished before it could be asked for the summary.")
    elif state.ask and state.ask.command:
        todo.append(wake(session))
    return todo


def _resume(session: Session, judged: Ask) -> list[Action]:
    """Goes on with work that stopped only because the model answered Foldline's request in words."""
    local, last = session.settings.local, session.history.last_response
    if session.state.cuts and session.last_change is Change.HANDOFF:
        text = local.resume_prompt or prompts.render("resume")
        resumes = local.auto_resume or session.info.parent
        return [actions.say(session, text, "Foldline: resuming after the handoff.")] if resumes else []
    if judged.kind == "handoff" or (last and asks.only_talked(last)):
        return [actions.marker(session, f"Foldline: no usable {judged.kind}; carrying on.", wake=True, resumes=True)]
    return []


def after_turn(session: Session, ended: Ended) -> list[Action]:
    if session.info.busy:  # the next turn has begun
        return []
    # OpenCode 2.1 has no hook before idle, and elsewhere the engine may have been away for it.
    if ended.outcome == "succeeded" and session.state.ask and (todo := before_idle(session)):
        return todo
    finish_waiting(session)
    # A refusal inside a stream or over a WebSocket leaves the bridge no response to turn into a retry.
    unanswered = ended.outcome == "failed" and ended.status < 400 and not session.history.woken
    if unanswered and recover(session, ended.status, ended.error, clearing=False):
        return [actions.say(session, prompts.render("resume-overflow"), "Foldline: resuming with a smaller request.")]
    ask = session.state.ask
    if ask and ask.command and not ask.attempts and ask.sent_at is None and ended.outcome != "failed":
        return [wake(session)]
    if ask and ask.command:
        asks.abandon(session, f"No summary came: {ended.error or 'the turn was interrupted'}.")
    return notices(session, idle=True)
