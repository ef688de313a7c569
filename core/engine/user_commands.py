"""Runs the user's commands, whether they came from the pane, the CLI or a slash command."""

import time

from foldline.core.edits.proposals import propose
from foldline.core.engine import moves, summaries, trials
from foldline.core.engine.managed import Managed
from foldline.core.errors import FoldlineError
from foldline.core.host.api import Action
from foldline.core.policy import overrides, turn
from foldline.core.policy.planner import fold_kind
from foldline.core.policy.turn import Ask
from foldline.core.session.session import Session
from foldline.core.state import engines
from foldline.core.state.commands import Command

_STALE_SECONDS = 60  # after which a summary would come as a surprise


def is_working(session: Session) -> bool:
    """An OpenCode that was killed leaves its sessions marked as busy."""
    if not session.info.busy:
        return False
    return abs(time.time() - session.info.active) < 2 or engines.is_running(session.state.host)


def run_command(managed: Managed, command: Command, working: bool) -> list[Action]:
    """Raises FoldlineError if the command is refused. Otherwise it is finished now or by a later move."""
    if command.needs_model and command.age > _STALE_SECONDS:
        raise FoldlineError("No OpenCode took the command in time.")
    session = managed.session
    proposal, now = propose(session, command), session.state.turn
    if command.needs_model:
        kind = "squash" if command.action == "squash" else fold_kind(session.model, resumable=True)
        ask = Ask(kind, command.text.strip(), command.blocks, command.id)
        return moves.make(managed, turn.command_summary(now, ask, working))
    if proposal.cut:
        turn.check_free(now, working)
        if session.state.trying:
            raise FoldlineError(
                "A request that the provider refused is being made again. Try again when it is answered."
            )
    if command.action == "auto" and overrides.resets(command.text.split()):
        trials.forget(managed)
    if not proposal.marks and proposal.cut is None:
        moves.finish(command.id, "done", proposal.outcome)
        return []
    managed.apply(proposal.marks, proposal.cut)
    situation = moves.situation(managed.session)
    return moves.make(
        managed, turn.command_change(now, situation, command.id, proposal.outcome, bool(proposal.cut), working)
    )


def resume_command(managed: Managed, command: Command) -> list[Action]:
    """For a command that was running when its engine died."""
    if not (working := is_working(managed.session)):
        summaries.judge(managed)  # a turn that is still running must do so itself, to know that it has to resume
    session = managed.session
    stopped = not engines.is_running(session.state.host) or bool(session.info.undone_from)
    return moves.make(managed, turn.after_restart(session.state.turn, command.id, working, stopped))
