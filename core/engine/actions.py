"""What the engine has the bridge do in a session."""

from foldline.core.engine.protocol import Action
from foldline.core.host import bridge
from foldline.core.host.checkpoint import OWN_ID, new_id
from foldline.core.host.opencode2.notes import is_plan_reminder, starts_plan_mode
from foldline.core.policy.wording import tokens
from foldline.core.session.choices import choices_of
from foldline.core.session.session import Session


def _marker(session: Session, shown: str, wake: bool, **facts: object) -> Action:
    """A message that the user sees and the model does not. `Owner` reads its facts."""
    details = {"text": bridge.texts()["marker"], "description": shown, "metadata": {"foldline": facts}, "resume": wake}
    return Action("synthetic", {"sessionID": session.id, **details})


def _nothing_to_do(session: Session) -> dict[str, object]:
    """In an idle session, what waits in the inbox would not have run. What arrives later would have."""
    history = session.history
    dormant = history.owner.dormant if history.woken else [item.id for item in session.database.inbox(session.id)]
    return {"idle_at": history.last_seq, "inbox": dormant}


def notice(session: Session, shown: str, idle: bool) -> Action:
    """It waits in the inbox, and causes no request of its own."""
    return _marker(session, shown, wake=False, **({"idle_at": session.history.last_seq} if idle else {}))


def wake(session: Session) -> Action:
    """Starts a turn of Foldline's, for a summary that the user wants."""
    kind = session.state.ask.kind if session.state.ask else "summary"
    return _marker(session, f"Foldline: asking for a {kind}.", wake=True, **_nothing_to_do(session))


def resume(session: Session, shown: str) -> Action:
    """Goes on with the user's turn, and adds nothing to the request."""
    return _marker(session, shown, wake=True, resumes=True)


def settled(session: Session) -> Action:
    """Follows the checkpoint of an idle session. OpenCode's `/compact` does nothing straight after a checkpoint."""
    size, window = session.scale.size(session.context), session.model.window
    shown = f"Foldline: the context is now about {tokens(size)} of {tokens(window)} tokens."
    return _marker(session, shown, wake=False, **_nothing_to_do(session))


def say(session: Session, text: str, shown: str) -> Action:
    return Action("synthetic", {"sessionID": session.id, "text": text, "description": shown})


def commit(session: Session) -> Action:
    return Action("compact", {"sessionID": session.id, "id": f"{OWN_ID}{new_id()}"})


def commit_while_idle(session: Session) -> list[Action]:
    # OpenCode refuses a compaction that directly follows another, so a marker has to be delivered in between.
    if session.history.bare:
        return [_marker(session, "Foldline: saving the change.", wake=True, commits=True, **_nothing_to_do(session))]
    return [settled(session), commit(session)]


def compact_natively(session: Session) -> Action:
    return Action("compact", {"sessionID": session.id})


def halt(session: Session) -> list[Action]:
    """Ends a turn of Foldline's. With `resume`, what has just been steered in is still answered."""
    todo, owner = [Action("interrupt", {"sessionID": session.id, "resume": True})], session.history.owner
    if owner.marker and any(
        item.queued and item.id not in owner.dormant for item in session.database.inbox(session.id)
    ):
        # A queued prompt needs a wake of its own. A marker that was delivered before gives one, and adds nothing.
        todo.append(Action("synthetic", {"sessionID": session.id, "id": owner.marker, "text": ""}))
    return todo


def remember_choices(session: Session) -> Action:
    return Action("remember", {"sessionID": session.id, "foldline": choices_of(session)})


def repeat_plan_reminder(session: Session) -> list[Action]:
    """OpenCode cannot see the reminder inside a checkpoint. It would add one after the answer, and get a second."""
    reminders = [entry for entry in session.context.entries if entry.rules and is_plan_reminder(entry.label)][-1:]
    if not reminders or not starts_plan_mode(reminders[0].label):
        return []
    passage = session.history.passages(reminders).get(reminders[0].ref)
    if passage is None or any(is_plan_reminder(item.note) for item in session.database.inbox(session.id)):
        return []
    return [Action("synthetic", {"sessionID": session.id, "text": passage.text, "resume": False})]
