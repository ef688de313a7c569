"""Foldline's requests to the model: their words, and what becomes of each."""

from dataclasses import replace

from foldline.core import prompts
from foldline.core.edits.cuts import folding, new_block
from foldline.core.edits.proposals import MAX_SUMMARY_CHARS, chosen_range
from foldline.core.engine import changes
from foldline.core.errors import FoldlineError
from foldline.core.host.checkpoint import Cut, steps_of
from foldline.core.host.opencode2.store import Row
from foldline.core.host.passages import Passage, passage_of, said
from foldline.core.policy import fold, replies, wording
from foldline.core.policy.planner import tail_steps
from foldline.core.policy.transcript import Change, Kind, copy_ref, label
from foldline.core.session.session import Session
from foldline.core.state import commands
from foldline.core.state.session_state import Ask, AskKind

# OpenCode fails the turn at the third cut-off reply in a row.
_ATTEMPTS: dict[AskKind, int] = {"fold": 3, "squash": 3, "handoff": 2}
_QUIET_STEPS = 10


def fold_kind(session: Session) -> AskKind:
    return "handoff" if session.model.local and _may_end_the_turn(session) else "fold"


def _may_end_the_turn(session: Session) -> bool:
    """A subagent whose turn ends on a summary would give that to its parent as its answer."""
    return session.resumable or not session.info.parent


def _takes_text(session: Session, ask: Ask) -> bool:
    """Whether the summary may come as marked text. Only a tool call can wait for the user's permission."""
    return ask.kind == "handoff" or (ask.kind == "fold" and may_fold_in_text(session))


def may_fold_in_text(session: Session) -> bool:
    return session.settings.permission == "allow" and _may_end_the_turn(session)


def words(session: Session, ask: Ask, has_tools: bool) -> str:
    """Raises FoldlineError if what it asks for is no longer there."""
    tag, text = _squash(session, ask) if ask.kind == "squash" else ("", _fold(session, ask, has_tools))
    extra = [prompts.render("instruction", text=ask.instruction)] if ask.instruction else []
    if _takes_text(session, ask):
        form = "marker-instead" if ask.kind == "fold" and has_tools else "marker"
        extra.append(prompts.render(form, opening=replies.OPENING, closing=replies.CLOSING))
    return "\n".join((f'{replies.REQUEST_TAG} kind="{ask.kind}"{tag}>', text, *extra, "</foldline-request>"))


def _fold(session: Session, ask: Ask, has_tools: bool) -> str:
    local, tail = session.settings.local, tail_steps(session.model, session.settings)
    span = fold.span(session.context, tail)
    if span is None:
        raise FoldlineError("Nothing is left to fold.")
    if ask.kind == "handoff":
        text = local.summary_prompt or prompts.render("handoff", words=local.summary_max_tokens // 3)
        return f"{text}\n{prompts.render('handoff-again')}" if ask.attempts else text
    blocks = session.context.blocks
    return prompts.render(
        "fold",
        how=prompts.render("fold-by-tool" if has_tools else "fold-by-text"),
        scope=f"everything after block [{label(len(blocks) - 1)}]" if blocks else "the conversation so far",
        tail=prompts.render("fold-tail", steps=wording.plural(tail, "response")),
        words=max(min(span.tokens // 8, session.model.window // 40, session.model.output // 3, 2_500), 150) // 50 * 50,
    )


def _squash(session: Session, ask: Ask) -> tuple[str, str]:
    blocks = session.context.blocks
    listed = "\n".join(f"[{label(index)}] {block.topic} ({steps_of(block)})" for index, block in enumerate(blocks))
    if not ask.blocks:
        return "", prompts.render("squash", range=prompts.render("squash-choose"), blocks=listed)
    chosen = chosen_range(blocks, ask.blocks)
    first, last = label(chosen.start), label(chosen.stop - 1)
    text = prompts.render("squash", range=prompts.render("squash-range", first=first, last=last), blocks=listed)
    return f' from="{first}" to="{last}"', text


def fulfil(session: Session, cut: Cut) -> None:
    ask, session.state.ask = session.state.ask, None
    session.state.pressed = False
    changes.apply(session, cut=cut)
    if ask and ask.command:
        session.state.waiting[ask.command] = cut.note


def abandon(session: Session, why: str) -> None:
    ask, session.state.ask = session.state.ask, None
    if ask and ask.command:
        changes.finish(ask.command, "failed", why)
        changes.notify(session, f"Foldline: {why}", once=False)


def settle(session: Session) -> bool:
    """Judges the response to the last request, if it has come. Returns whether it left the user's work unfinished."""
    ask, history = session.state.ask, session.history
    if ask and ask.command and (command := commands.look_up(ask.command)) and command.finished:
        ask = session.state.ask = None  # the user has been told that it failed
    if ask is None or ask.sent_at is None:
        return False
    if ask.sent_at not in history.seqs:
        abandon(session, "The session was undone or compacted before the summary came.")
        return False
    row = history.response_after(ask.sent_at)
    if row is None:
        return False
    passage = passage_of(row, "s0", 0)
    text = passage.text if passage else ""
    if (passage and passage.calls()) or replies.is_answer(text):
        _count_attempt(session, ask)
        return False
    _drop_response(session, row)
    whole = row.data.get("finish") == "stop" and history.last_response == row
    summary = replies.summary_in(text) if whole and _takes_text(session, ask) else None
    if not (summary and _fold_from_text(session, ask, summary)):
        _count_attempt(session, ask)
    return True


def _drop_response(session: Session, row: Row) -> None:
    """It answers a request that is no longer there. So does OpenCode's call to go on with one that was cut off."""
    history = session.history
    since = [entry for entry in history.entries[-8:] if history.seq_of[entry.ref] >= row.seq]
    stray = [entry.ref for entry in since if entry.id == row.id]
    if row.data.get("finish") == "length" and history.owner.continues:
        stray += [entry.ref for entry in since if entry.kind is Kind.NOTE][:1]
    _drop(session, stray)


def drop_strays(session: Session) -> None:
    """Calls made in a turn of Foldline's did no work. The user's next prompt could not legally follow their results."""
    if strays := session.history.owner.strays:
        _drop(session, [entry.ref for entry in session.context.entries if entry.ref in strays])
        strays.clear()


def _drop(session: Session, refs: list[str]) -> None:
    if refs:
        changes.record(session, [session.mark("drop", ref=ref) for ref in refs])
        session.recompose()


def _fold_from_text(session: Session, ask: Ask, summary: str) -> bool:
    drop_strays(session)
    span, step = fold.span(session.context, tail_steps(session.model, session.settings)), session.history.step
    if span is None or not is_short_enough(session, summary, span.tokens + session.scale.unexplained):
        return False
    if ask.kind == "handoff":
        block = new_block(session, Change.HANDOFF, span, "Handoff", summary)
        fulfil(session, folding(session, block, step, _interrupted(session, step)))
    else:
        fulfil(session, folding(session, new_block(session, Change.FOLD, span, "Earlier history", summary), step))
    return True


def is_short_enough(session: Session, summary: str, replaced: int) -> bool:
    """A summary must be shorter than what it replaces; where the user asked for it, it only has to fit."""
    ask, most = session.state.ask, replaced
    if ask and ask.command:
        most += max(session.limits.fold_at - session.scale.size(session.context), 0)
    return len(summary) <= MAX_SUMMARY_CHARS and session.count(summary) < most


def _interrupted(session: Session, handoff_step: int) -> list[Passage]:
    """A queued prompt is delivered straight after the handoff, and would take the place of the unfinished request."""
    users, ask = [entry for entry in session.context.entries if entry.kind is Kind.USER], session.state.ask
    earlier = [user for user in users if user.step < handoff_step][-1:]
    if not earlier or earlier[0] is users[-1] or (ask and ask.command) or not session.settings.local.auto_resume:
        return []
    text = prompts.render("interrupted", text=session.original(earlier[0].ref).text)
    return [said(copy_ref(earlier[0].ref), 0, f"foldline:{handoff_step}:interrupted", text)]


def _count_attempt(session: Session, ask: Ask) -> None:
    session.state.ask = replace(ask, sent_at=None, attempts=ask.attempts + 1)
    if ask.attempts + 1 >= _ATTEMPTS[ask.kind]:
        session.state.quiet_until = session.history.step + _QUIET_STEPS
        abandon(session, f"The model gave no usable summary in {ask.attempts + 1} attempts. Nothing was changed.")
