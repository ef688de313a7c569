"""The edges of a turn: the user's prompt, the moment before idle, and the end."""

from foldline.core import prompts
from foldline.core.engine import actions, asks, changes, refusals
from foldline.core.engine.protocol import Action, Ended
from foldline.core.engine.steps import finish_waiting
from foldline.core.host.opencode2.notes import is_plan_reminder
from foldline.core.policy.transcript import Change
from foldline.core.session.session import Session


def _notices(session: Session, idle: bool) -> list[Action]:
    """Posted only between turns: one posted during a turn's last step would cause another request."""
    changes.note_problems(session)
    untold, session.state.untold = session.state.untold, []
    return [] if session.info.parent else [actions.notice(session, text, idle) for text in untold]


def before_prompt(session: Session) -> list[Action]:
    history = session.history
    session.state.fallback = "unused"
    since_checkpoint = (entry for entry in history.entries if entry.rules and history.seq_of[entry.ref] > history.start)
    reminded = history.checkpoint is None or any(is_plan_reminder(entry.label) for entry in since_checkpoint)
    return [*_notices(session, idle=False), *([] if reminded else actions.repeat_plan_reminder(session))]


def before_idle(session: Session) -> list[Action]:
    unfinished, woken, state = asks.settle(session), session.history.woken, session.state
    todo = [actions.commit(session)] if state.cuts and not session.history.bare else []
    if unfinished and not woken and (resume := _resume(session)):
        return todo + resume
    if session.info.parent and not woken:  # stopping it after the summary would cost its parent the answer
        asks.abandon(session, "The subagent finished before it could be asked for the summary.")
    elif state.ask and state.ask.command:
        todo.append(actions.wake(session))
    return todo


def _resume(session: Session) -> list[Action]:
    """Goes on with work that stopped only because the model answered Foldline's request, and not the user."""
    local = session.settings.local
    if not session.state.cuts or session.last_change not in (Change.FOLD, Change.HANDOFF):
        return [actions.resume(session, "Foldline: no usable summary came; carrying on.")]
    if session.last_change is Change.FOLD:
        return [actions.resume(session, "Foldline: resuming after the fold.")]
    text = local.resume_prompt or prompts.render("resume")
    resumes = local.auto_resume or session.info.parent
    return [actions.say(session, text, "Foldline: resuming after the handoff.")] if resumes else []


def after_turn(session: Session, ended: Ended) -> list[Action]:
    state = session.state
    if session.info.busy:  # the next turn has begun
        return []
    # OpenCode 2.1 has no hook before idle, and elsewhere the engine may have been away for it.
    if ended.outcome == "succeeded" and state.ask and (todo := before_idle(session)):
        return todo
    if todo := _recover(session, ended):
        return todo
    if state.cuts and state.waiting and state.ask is None and not session.history.owner.commits:
        todo = actions.commit_while_idle(session)  # the turn ended before its checkpoint could land
    else:
        finish_waiting(session)
    ask = state.ask
    if ask and ask.command and not ask.attempts and ask.sent_at is None and ended.outcome != "failed":
        return [actions.wake(session)]
    if ask and ask.command:
        asks.abandon(session, f"No summary came: {ended.error or 'the turn was interrupted'}.")
    return [*_notices(session, idle=True), *todo]


def _recover(session: Session, ended: Ended) -> list[Action]:
    """After an overflow has failed the turn. A subagent's parent has had the error by now, and has moved on."""
    state = session.state
    resumable = not session.info.parent and not (state.ask and state.ask.command)
    if ended.overflow and resumable and session.settings.enabled and refusals.try_again(session, ended.overflow):
        return [actions.resume(session, "Foldline: resuming with a smaller request.")]
    refusals.withdraw(session)
    stage, state.fallback = state.fallback, "unused" if state.fallback == "unused" else "used"
    if stage == "wanted" and resumable and ended.outcome == "failed":
        state.fallback = "running"
        return [actions.compact_natively(session)]
    if stage == "running" and ended.outcome == "succeeded" and session.history.bare:
        return [actions.resume(session, "Foldline: resuming after OpenCode's own compaction.")]
    return []
