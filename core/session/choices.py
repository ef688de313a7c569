"""The user's pins, restores, prunes and policy, as kept in the session itself. An export has no journal."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from foldline.core.disk import records
from foldline.core.errors import FoldlineError
from foldline.core.policy.marks import Mark, Pinned, PolicySet, Pruned, Restored, Unpinned
from foldline.core.policy.overrides import Overrides
from foldline.core.policy.prune import Reason
from foldline.core.session.session import Session


@dataclass(frozen=True, slots=True)
class Choices:
    session: str
    checkpoint: str  # that was the newest. A later one holds all of this but the policy
    pinned: frozenset[str]
    restored: frozenset[str]
    pruned_through: int
    overrides: Overrides


def _checkpoint(session: Session) -> str:
    return session.history.checkpoint.id if session.history.checkpoint else ""


def choices_of(session: Session) -> dict[str, Any]:
    hidden = session.context.hidden
    choices = Choices(
        session.id, _checkpoint(session), hidden.pinned, hidden.restored, hidden.pruned_through, session.terms.overrides
    )
    return records.versioned(choices)


def marks_from_choices(session: Session) -> list[Mark]:
    """For a session with no journal. A fork gets its parent's instead, and a subagent makes its own choices."""
    info, context = session.info, session.context
    if info.fork_of and session.host.find_session(info.fork_of):
        return []
    try:
        choices = records.convert(session.host.remembered(info.id), Choices, "This session's metadata")
    except FoldlineError:
        return []  # most sessions have none
    if info.parent and choices.session != info.id:
        return []
    marks: list[Mark] = [PolicySet(*session.now, choices.overrides)] if choices.overrides != Overrides() else []
    if choices.checkpoint != _checkpoint(session):
        return marks
    if (through := min(choices.pruned_through, context.stale.through)) > context.hidden.pruned_through:
        marks.append(Pruned(*session.now, through, reason=Reason.ASKED))
    for ref in sorted(choices.pinned | choices.restored | context.hidden.pinned):
        with suppress(FoldlineError):  # it may have been undone since
            kind = Pinned if ref in choices.pinned else Unpinned
            marks.append(kind(session.original(ref).seq, *session.now[1:], ref))
            marks += [Restored(*session.now, ref)] if ref in choices.restored else []
    return marks
