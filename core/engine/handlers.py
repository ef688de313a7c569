"""Runs the user's commands, whether they came from the app, the CLI or a slash command."""

import time

from foldline.core.edits.proposals import propose
from foldline.core.engine import actions, asks, changes, refusals
from foldline.core.engine.protocol import Action
from foldline.core.errors import FoldlineError
from foldline.core.session.session import Session
from foldline.core.state import engines
from foldline.core.state.commands import Command
from foldline.core.state.session_state import Ask

_STALE_SECONDS = 60  # after which a summary would come as a surprise


def is_working(session: Session) -> bool:
    """An OpenCode that was killed leaves its sessions marked as busy."""
    if not session.info.busy:
        return False
    return abs(time.time() - session.info.active) < 2 or engines.is_running(session.state.host)


def run_command(session: Session, command: Command, working: bool) -> tuple[str, list[Action]]:
    """Returns the outcome, or an empty one where it comes later. Raises FoldlineError if the command is refused."""
    if command.needs_model and command.age > _STALE_SECONDS:
        raise FoldlineError("No OpenCode took the command in time.")
    proposal, state = propose(session, command), session.state
    if (command.needs_model or proposal.cut) and state.ask and (working or state.ask.command):
        raise FoldlineError(f"A {state.ask.kind} is already under way. Try again when it is done.")
    if proposal.cut and state.trying:
        raise FoldlineError("A request that the provider refused is being made again. Try again when it is answered.")
    if command.needs_model:
        kind = "squash" if command.action == "squash" else asks.fold_kind(session)
        state.ask = Ask(kind, command.text.strip(), command.blocks, command.id)
        return "", [] if working else [actions.wake(session)]
    if command.action == "auto" and "reset" in command.text.lower().split():
        refusals.forget(session)
    if not proposal.marks and proposal.cut is None:
        return proposal.outcome, []
    changes.apply(session, proposal.marks, proposal.cut)
    # The user is told once the change is in the session itself, so that a fork or an export made next has it.
    state.waiting[command.id] = proposal.outcome
    if proposal.cut is None:
        return "", [actions.remember_choices(session)]
    return "", [actions.commit(session)] if working else actions.commit_while_idle(session)


def resume_command(session: Session, command: Command) -> list[Action]:
    """For a command that was running when its engine died."""
    asks.settle(session)
    state, working = session.state, is_working(session)
    if command.id in state.waiting:
        changes.finish(command.id, "done", state.waiting.pop(command.id))
    elif not state.ask or state.ask.command != command.id:
        changes.finish(
            command.id, "failed", "The engine stopped while it had this command. Check the session, and try again."
        )
    elif not engines.is_running(state.host) or session.info.undone_from:
        asks.abandon(session, "OpenCode stopped before the summary came. Nothing was changed.")
    elif not working:
        return [actions.wake(session)]
    return []
