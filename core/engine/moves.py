"""Carries out the moves of the turn's state machine."""

from contextlib import suppress

from foldline.core import prompts
from foldline.core.edits.guarding import rescue_changes
from foldline.core.engine.managed import Managed
from foldline.core.host.api import Action
from foldline.core.policy.guard import plan_rescue
from foldline.core.policy.owner import NoticeFacts
from foldline.core.policy.size import Limits
from foldline.core.policy.transcript import Change
from foldline.core.policy.turn import Effect, Move, Situation
from foldline.core.policy.wording import tokens
from foldline.core.session.choices import choices_of
from foldline.core.session.session import Session
from foldline.core.state import commands


def situation(session: Session, foldlines_turn: bool | None = None) -> Situation:
    history = session.history
    return Situation(
        foldlines_turn=history.ownership.is_foldlines if foldlines_turn is None else foldlines_turn,
        subagent=bool(session.info.parent),
        cut_waiting=bool(session.state.cuts),
        ends_at_checkpoint=history.ends_at_checkpoint and not session.host.stacks_checkpoints,
        woken_to_commit=history.ownership.commits,
    )


def make(managed: Managed, move: Move) -> list[Action]:
    if move.turn != managed.session.state.turn:
        managed.note(turn=move.turn)
    for command, outcome in move.done.items():
        finish(command, "done", outcome)
    for command, why in move.failed.items():
        finish(command, "failed", why)
        managed.notify(f"Foldline: {why}", once=False)
    return [action for effect in move.effects for action in _perform(managed, effect)]


def finish(command_id: str, stage: commands.Stage, message: str) -> None:
    with suppress(OSError):
        if (command := commands.look_up(command_id)) and not command.finished:
            commands.finish(command, stage, message)


def notice(session: Session, shown: str, idle: bool) -> list[Action]:
    """It waits in the inbox, and causes no request of its own."""
    return session.host.notify(session.id, shown, NoticeFacts(idle_at=session.history.last_seq if idle else None))


def _perform(managed: Managed, effect: Effect) -> list[Action]:
    session = managed.session
    host, ownership = session.host, session.history.ownership
    match effect:
        case Effect.WAKE:
            kind = session.state.turn.ask.kind if session.state.turn.ask else "summary"
            return host.wake(session.id, f"Foldline: asking for a {kind}.", _nothing_to_do(session))
        case Effect.WAKE_TO_COMMIT:
            return host.wake(session.id, "Foldline: saving the change.", _nothing_to_do(session, commits=True))
        case Effect.RESUME:
            return resume(session, session.composed.last_change if session.state.cuts else None)
        case Effect.COMMIT:
            return host.commit(session.id)
        case Effect.REPORT:
            shown = (
                f"Foldline: the context is now about {tokens(session.size)} of {tokens(session.model.window)} tokens."
            )
            return host.notify(session.id, shown, _nothing_to_do(session))
        case Effect.REMEMBER:
            return host.remember(session.id, choices_of(session))
        case Effect.HALT:
            queued = any(item.queued and item.id not in ownership.left_over for item in host.inbox(session.id))
            return host.halt(session.id, ownership.notice, wakes_again=queued)
        case Effect.MAKE_ROOM:
            just_too_small = Limits(session.model.window, session.size - 1, 0, 0)
            if rescue := plan_rescue(session.context, session.scale, just_too_small, asking=False):
                mark, cut = rescue_changes(session, rescue)
                managed.apply([mark], cut)
            return []


def _nothing_to_do(session: Session, commits: bool = False) -> NoticeFacts:
    """In an idle session, what waits in the inbox would not have run. What arrives later would have."""
    ownership = session.history.ownership
    left_over = (
        ownership.left_over if ownership.is_foldlines else tuple(item.id for item in session.host.inbox(session.id))
    )
    return NoticeFacts(session.history.last_seq, left_over, commits=commits)


def resume(session: Session, change: Change | None) -> list[Action]:
    """After a reply that answered Foldline, and made this change or none."""
    if change is Change.HANDOFF:
        text = session.settings.local.resume_prompt or prompts.render("resume")
        return session.host.resume(session.id, "Foldline: resuming after the handoff.", text)
    shown = "resuming after the fold" if change is Change.FOLD else "no usable summary came; carrying on"
    return session.host.resume(session.id, f"Foldline: {shown}.")
