"""Records what is done to a session, and keeps its tally. A disk that cannot be written stops none of it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from foldline.core.disk import paths
from foldline.core.edits.proposals import rewritten_tokens
from foldline.core.engine import log
from foldline.core.engine.mechanical import mechanical_cut
from foldline.core.host.checkpoint import Cut
from foldline.core.policy.guard import Rescue, plan_rescue
from foldline.core.policy.prune import Prune, prune_with
from foldline.core.session.compose import Composed, missing
from foldline.core.session.session import Session
from foldline.core.state import commands
from foldline.core.state.journal import Mark


@contextmanager
def _writing(session: Session) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        notify(
            session,
            f"Foldline cannot write to {paths.state_dir()}: {error.strerror}. Folds are safe in OpenCode's store, "
            "but prunes, pins and policy last only until OpenCode stops.",
        )


def note_problems(session: Session) -> None:
    """Each is told once, and again if it comes back after being fixed."""
    state, problems = session.state, session.problems
    state.untold += (f"Foldline: {problem}" for problem in problems if problem not in state.problems)
    state.problems = list(problems)


def save(session: Session) -> None:
    note_problems(session)
    with _writing(session):
        session.save()


def notify(session: Session, text: str, once: bool = True) -> None:
    """Has the session say this at the next moment when that causes no request."""
    if text not in session.state.told:
        session.state.untold.append(text)
        if once:
            session.state.told.append(text)


def record(session: Session, marks: Sequence[Mark]) -> None:
    with _writing(session):
        session.journal.append(marks)
    if session.settings.daily_log:
        for mark in marks:
            log.line(session.id, " ".join(filter(None, (mark.kind, mark.ref, f"freed {mark.freed}", mark.reason))))


def apply(session: Session, marks: Sequence[Mark] = (), cut: Cut | None = None) -> None:
    before, size = session.context, session.scale.size(session.context)
    if cut:
        session.state.cuts.append(cut)
    record(session, marks)
    session.recompose()
    if cut and (prune := prune_with(cut.change, session.context, session.model)):
        record(session, [prune_mark(session, prune)])
        session.recompose()
    send_copies(session)
    freed = size - session.scale.size(session.context)
    session.state.tally = session.state.tally.changed(
        freed, rewritten_tokens(session, before, session.context), session.model.tariff
    )
    if cut:
        record(session, [session.mark("cut", ref=cut.change, freed=freed, reason=cut.note.partition(":")[0])])


def apply_or_try(session: Session, marks: Sequence[Mark], cut: Cut | None = None) -> None:
    """During a trial, a change only shapes the request until the provider has accepted that."""
    if trying := session.state.trying:
        trying.changes.append((list(marks), cut))
        session.recompose()
    else:
        apply(session, marks, cut)


def send_copies(session: Session) -> None:
    if refs := missing(session.context):
        record(session, [session.mark("copy", ref=ref) for ref in refs])
        session.recompose()


def prune_mark(session: Session, prune: Prune) -> Mark:
    freed = round(session.context.stale.tokens * session.scale.ratio)
    return session.mark("prune", through=prune.through, freed=freed, reason=prune.reason)


def rescue_changes(session: Session, rescue: Rescue) -> tuple[Mark, Cut | None]:
    context, scale = session.context, session.scale
    size, cut = scale.size(context), mechanical_cut(session, rescue.shed) if rescue.shed else None
    why = f"{size:,} tokens did not leave room for an answer in a window of {session.model.window:,}"
    if session.state.trying:
        why = f"the provider refused a request of about {size:,} tokens"
    elif context.files > session.model.files:
        why = f"the provider takes at most {session.model.files:.0f} images and documents"
    mark = session.mark(
        "guard",
        through=rescue.hidden.pruned_through,
        clips=dict(rescue.hidden.clips),
        reason=f"{', '.join(rescue.actions)}: {why}",
    )
    return replace(mark, freed=size - scale.size(session.compose([mark], [cut] if cut else []).context)), cut


def fitted(session: Session) -> Composed:
    """The context as the guard would leave it, with nothing recorded."""
    rescue = plan_rescue(session.context, session.scale, session.limits, asking=True)
    if rescue is None:
        return Composed(session.context, session.supplied)
    mark, cut = rescue_changes(session, rescue)
    return session.compose([mark], [cut] if cut else [])


def finish(command_id: str, stage: commands.Stage, message: str) -> None:
    with suppress(OSError):
        if (command := commands.look_up(command_id)) and not command.finished:
            commands.finish(command, stage, message)
