"""Foldline's requests to the model: their words, and what becomes of each."""

import re
from dataclasses import replace

from foldline.core import prompts
from foldline.core.engine import changes
from foldline.core.errors import FoldlineError
from foldline.core.policy import fold, wording
from foldline.core.policy.decide import tail_steps
from foldline.core.policy.transcript import Change, Kind, copy_ref, label
from foldline.core.store import commands
from foldline.core.store.checkpoint import Cut, steps_of
from foldline.core.store.cuts import folding, new_block
from foldline.core.store.database import Row
from foldline.core.store.passages import Passage, passage_of, said
from foldline.core.store.proposals import chosen_range
from foldline.core.store.session import Session
from foldline.core.store.state import Ask, AskKind

# OpenCode fails the turn at the third cut-off reply in a row.
_ATTEMPTS: dict[AskKind, int] = {"fold": 3, "squash": 3, "handoff": 2}
_QUIET_STEPS = 10
_HEADINGS = ("goal", "standing rules", "decisions", "work done", "next safe action", "references")
_ABOUT_THE_REQUEST = re.compile(r"^\W*(here('s| is) \w+ )?summary|<foldline|`(compress|squash)`|\b(compress|squash)\(")


def fold_kind(session: Session) -> AskKind:
    return "handoff" if session.model.local else "fold"


def words(session: Session, ask: Ask) -> str:
    """Raises FoldlineError if what it asks for is no longer there."""
    tag, text = _squash(session, ask) if ask.kind == "squash" else ("", _fold(session, ask))
    extra = [prompts.render("instruction", text=ask.instruction)] if ask.instruction else []
    return "\n".join((f'<foldline-request kind="{ask.kind}"{tag}>', text, *extra, "</foldline-request>"))


def _fold(session: Session, ask: Ask) -> str:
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


def settle(session: Session) -> Ask | None:
    """Judges the response to the last request, if it has come. Returns the request that it judged."""
    ask, history = session.state.ask, session.history
    if ask and ask.command and (command := commands.look_up(ask.command)) and command.finished:
        ask = session.state.ask = None  # the user has been told that it failed
    if ask is None or ask.sent_at is None:
        return None
    if ask.sent_at not in history.seqs:
        abandon(session, "The session was undone or compacted before the summary came.")
        return None
    row = history.response_after(ask.sent_at)
    if row is None:
        return None
    if not (ask.kind == "handoff" and _hand_off(session, row)):
        _failed(session, ask, row)
    return ask


def _hand_off(session: Session, row: Row) -> bool:
    passage, span = passage_of(row, "s0", 0), fold.span(session.context, 0)
    summary = passage.text.strip() if passage and not passage.calls() else ""
    if "<foldline-request" in summary:  # a small model may only repeat what it was asked
        return False
    newest = session.history.last_response
    if not summary or row.data.get("finish") != "stop" or span is None or not newest or newest.seq != row.seq:
        return False
    block = new_block(session, Change.HANDOFF, span, "Handoff", summary)
    fulfil(session, folding(session, block, session.history.step, _interrupted(session, span.last_step)))
    return True


def _interrupted(session: Session, handoff_step: int) -> list[Passage]:
    """A queued prompt is delivered straight after the handoff, and would take the place of the unfinished request."""
    users, ask = [entry for entry in session.context.entries if entry.kind is Kind.USER], session.state.ask
    earlier = [user for user in users if user.step < handoff_step][-1:]
    if not earlier or earlier[0] is users[-1] or (ask and ask.command) or not session.settings.local.auto_resume:
        return []
    text = prompts.render("interrupted", text=session.original(earlier[0].ref).text)
    return [said(copy_ref(earlier[0].ref), 0, f"foldline:{handoff_step}:interrupted", text)]


def only_talked(row: Row) -> bool:
    """Whether it answered Foldline's request in words, as opposed to ignoring it and answering the user."""
    passage = passage_of(row, "s0", 0)
    text = passage.text.lower() if passage and not passage.calls() else ""
    return bool(_ABOUT_THE_REQUEST.search(text)) or sum(heading in text for heading in _HEADINGS) >= 3


def _failed(session: Session, ask: Ask, row: Row) -> None:
    history = session.history
    since = [entry for entry in history.entries[-8:] if history.seq_of[entry.ref] >= row.seq]
    if (ask.kind == "handoff" or history.woken or only_talked(row)) and not any(entry.outputs for entry in since):
        # A reply to a request that is no longer there, and OpenCode's call to go on with one that was cut off.
        stray = since[: 2 if row.data.get("finish") == "length" else 1]
        changes.record(session, [session.mark("drop", ref=entry.ref) for entry in stray if entry.kind is not Kind.USER])
        session.recompose()
    session.state.ask = replace(ask, sent_at=None, attempts=ask.attempts + 1)
    if ask.attempts + 1 >= _ATTEMPTS[ask.kind]:
        session.state.quiet_until = history.step + _QUIET_STEPS
        abandon(session, f"The model gave no usable summary in {ask.attempts + 1} attempts. Nothing was changed.")
