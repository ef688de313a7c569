"""What becomes of the model's response to a request for a summary."""

from foldline.core import prompts
from foldline.core.edits.cuts import folding, new_block
from foldline.core.engine import moves
from foldline.core.engine.managed import Managed
from foldline.core.host.passages import Passage, own_passage
from foldline.core.host.rows import Response
from foldline.core.policy import budgets, fold, refs, replies, turn
from foldline.core.policy.marks import Dropped
from foldline.core.policy.transcript import Change, Kind
from foldline.core.policy.turn import Ask, Move
from foldline.core.session.session import Session
from foldline.core.state import commands
from foldline.core.state.cut import Cut

_ENTRIES_SINCE_A_RESPONSE = 8  # at most, by the next request


def accept(managed: Managed, cut: Cut) -> None:
    managed.note(turn=turn.summarized(managed.session.state.turn, cut.note))
    managed.apply(cut=cut)


def cancel(managed: Managed, why: str) -> None:
    moves.make(managed, turn.cancel(managed.session.state.turn, why))


def is_short_enough(session: Session, summary: str, replaced: int) -> bool:
    most = budgets.longest_summary(replaced, session.limits.fold_at - session.size, session.state.turn.commanded)
    return len(summary) <= budgets.MAX_SUMMARY_CHARS and session.count(summary) < most


def judge(managed: Managed) -> bool:
    """Deals with the response to the last ask, if any. Returns whether it answered Foldline and not the user."""
    now, history = managed.session.state.turn, managed.session.history
    if (ask := now.ask) is None:
        return False
    if ask.command and (command := commands.look_up(ask.command)) and command.finished:
        moves.make(managed, Move(turn.cancel(now, "").turn))  # the user has been told that it failed
        return False
    if ask.sent_at is not None and ask.sent_at not in history.seqs:
        cancel(managed, "The session was undone or compacted before the summary came.")
        return False
    if ask.sent_at is None or (response := history.response_after(ask.sent_at)) is None:
        return False
    to_foldline = not response.has_calls and not replies.is_answer(response.text)
    if to_foldline:
        _drop_response(managed, response)
        whole = response.finish == "stop" and history.last_response == response
        summary = replies.summary_in(response.text) if whole and ask.takes_text else None
        if summary and _fold_from_text(managed, ask, summary):
            return True
    moves.make(managed, turn.missed(now, ask, history.step))
    return to_foldline


def drop_own_calls(managed: Managed) -> None:
    """Calls made in a turn of Foldline's did no work. The user's next prompt could not legally follow their results."""
    if own_calls := managed.session.history.ownership.own_calls:
        _drop(managed, [entry.ref for entry in managed.session.context.entries if entry.ref in own_calls])
        own_calls.clear()


def _drop_response(managed: Managed, response: Response) -> None:
    """It answers a request that is no longer there. So does OpenCode's call to go on with one that was cut off."""
    history = managed.session.history
    since = [
        entry for entry in history.entries[-_ENTRIES_SINCE_A_RESPONSE:] if history.seq_of[entry.ref] >= response.seq
    ]
    unwanted = [entry.ref for entry in since if entry.id == response.id]
    if response.finish == "length" and history.continues:
        unwanted += [entry.ref for entry in since if entry.kind is Kind.NOTE][:1]
    _drop(managed, unwanted)


def _drop(managed: Managed, unwanted: list[str]) -> None:
    if unwanted:
        managed.record([Dropped(*managed.session.now, ref) for ref in unwanted])


def _fold_from_text(managed: Managed, ask: Ask, summary: str) -> bool:
    drop_own_calls(managed)
    session = managed.session
    span, step = fold.span(session.context, fold.tail_steps(session.model, session.settings)), session.history.step
    if span is None or not is_short_enough(session, summary, span.tokens + session.scale.unexplained):
        return False
    if ask.kind == "handoff":
        block = new_block(session, Change.HANDOFF, span, "Handoff", summary)
        accept(managed, folding(session, block, step, _interrupted_request(session, step)))
    else:
        accept(managed, folding(session, new_block(session, Change.FOLD, span, "Earlier history", summary), step))
    return True


def _interrupted_request(session: Session, handoff_step: int) -> list[Passage]:
    """A queued prompt is delivered straight after the handoff, and would take the place of the unfinished request."""
    prompts_sent = [entry for entry in session.context.entries if entry.kind is Kind.USER]
    earlier = [prompt for prompt in prompts_sent if prompt.step < handoff_step][-1:]
    resumes = session.settings.local.auto_resume and not session.state.turn.commanded
    if not earlier or earlier[0] is prompts_sent[-1] or not resumes:
        return []
    text = prompts.render("interrupted", text=session.original(earlier[0].ref).text)
    return [own_passage(refs.copy_ref(earlier[0].ref), 0, f"handoff-{handoff_step}", text)]
