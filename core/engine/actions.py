"""What the engine has the bridge do in a session."""

from foldline.core.engine.protocol import Action
from foldline.core.policy.wording import tokens
from foldline.core.store import bridge
from foldline.core.store.checkpoint import OWN_ID, new_id
from foldline.core.store.session import Session


def marker(session: Session, shown: str, wake: bool = False, idle: bool = False, resumes: bool = False) -> Action:
    """A message that the user sees and the model never does.

    `idle`: no work of the user's is under way, so the session must stop again. `resumes`: some is, so it must not.
    """
    facts: dict[str, object] = {"resumes": resumes}
    if idle:
        facts = {"idle_at": session.history.last_seq, "inbox": session.database.waiting_notes(session.id)}
    details = {"text": bridge.texts()["marker"], "description": shown, "metadata": {"foldline": facts}, "resume": wake}
    return Action("synthetic", {"sessionID": session.id, **details})


def settled(session: Session) -> Action:
    """Follows the checkpoint of an idle session. OpenCode's `/compact` does nothing straight after a checkpoint."""
    size, window = session.scale.size(session.context), session.model.window
    return marker(session, f"Foldline: the context is now about {tokens(size)} of {tokens(window)} tokens.", idle=True)


def say(session: Session, text: str, shown: str) -> Action:
    return Action("synthetic", {"sessionID": session.id, "text": text, "description": shown})


def commit(session: Session) -> Action:
    return Action("compact", {"sessionID": session.id, "id": f"{OWN_ID}{new_id()}"})


def compact_natively(session: Session) -> Action:
    return Action("compact", {"sessionID": session.id})


def halt(session: Session) -> Action:
    # With `resume`, a prompt that the user has just sent is still answered.
    return Action("interrupt", {"sessionID": session.id, "resume": True})
