"""What happens before each request of the agent's."""

import time
from dataclasses import replace

from foldline.core import prompts
from foldline.core.engine import actions, asks, changes, shape
from foldline.core.engine.protocol import Reply, Request
from foldline.core.errors import FoldlineError
from foldline.core.policy import fold
from foldline.core.policy.context import Context
from foldline.core.policy.decide import Moment, decide
from foldline.core.policy.guard import Rescue, plan_rescue
from foldline.core.policy.settings import Settings
from foldline.core.policy.size import limits
from foldline.core.policy.squash import squash_due
from foldline.core.policy.transcript import OWN_TOOLS, Entry, Kind
from foldline.core.store.session import Session
from foldline.core.store.state import Ask, Sent

_ALL_TOOLS = sorted({*OWN_TOOLS, "recall"})
_NATIVE_AT = 0.85  # of the window, when Foldline is switched off


def before_step(session: Session, request: Request) -> Reply:
    state, woken, enabled = session.state, session.history.woken, session.settings.enabled
    asks.settle(session)
    reply = Reply(hide_tools=hidden_tools(session), confirm=session.settings.permission == "ask")
    pruned_from = None
    if not enabled:
        asks.abandon(session, "Foldline was switched off.")
    elif _commanded(session) or not woken:
        if request.revision != session.revision:
            changes.send_copies(session)
        pruned_from = _manage(session, request.has_tools and not reply.hide_tools)
        reply.ask = _ask(session)
    if woken and not reply.ask:
        return _stop(session)
    if state.cuts and not reply.ask:  # a checkpoint would come between a request and the judging of its answer
        reply.actions.append(actions.commit(session))
    elif not state.cuts and not woken:
        finish_waiting(session)
    if request.revision != session.revision:
        reply.shape = shape.update(session, request.revision)
    context = session.context if enabled else _leave_to_opencode(session, reply)
    if enabled or context.hidden.pruned_through:
        reply.caching = shape.caching_of(session, pruned_from)
    reply.own_tools_only, reply.debug = woken, session.settings.debug
    asked = session.count(reply.ask) if reply.ask else 0
    reply.max_tokens = _max_tokens(session, request.max_tokens, session.scale.size(context) + asked)
    seq, step, estimate = session.history.last_seq, session.history.step + 1, state.fixed + context.tokens + asked
    state.sent = Sent(seq, step, session.model.key, estimate, session.checkpoint_id, bool(asked))
    state.requested = time.time()
    return reply


def _leave_to_opencode(session: Session, reply: Reply) -> Context:
    """Its compaction lands only after this step, so this one request may still have to be made to fit."""
    native = Settings(ratio=_NATIVE_AT, threshold=session.model.window)
    if session.scale.size(session.context) < limits(session.context, session.scale, session.model, native).fold_at:
        return session.context
    if session.context.steps and not reply.actions:
        reply.actions.append(actions.compact_natively(session))
    composed = changes.fitted(session)
    reply.shape = shape.shape_of(session, composed, revision="")
    return composed.context


def _commanded(session: Session) -> bool:
    return bool(session.state.ask and session.state.ask.command)


def hidden_tools(session: Session) -> list[str]:
    if not session.settings.enabled or session.settings.permission == "deny":
        return _ALL_TOOLS
    newest = session.context.entries[-3:]
    looping = len(newest) == 3 and all(entry.kind is Kind.OWN for entry in newest) and not _commanded(session)
    return sorted(OWN_TOOLS) if looping else []


def _manage(session: Session, has_tools: bool) -> Entry | None:
    """Prunes, guards and chooses what to ask for. Returns the step from which a prune changed the request."""
    state, step = session.state, session.history.step
    scale, window = session.scale, session.model.window
    if scale.overhead >= session.limits.wanted and session.settings.auto:
        changes.notify(session, _overhead_notice(session))
    speaks = step >= state.quiet_until
    squash = speaks and has_tools and not state.cuts and squash_due(session.context, session.last_change, window)
    cooling = session.folded_at and step - session.folded_at < fold.COOLDOWN
    may_fold = speaks and not cooling and (has_tools or session.model.local)
    last = state.requested or (session.history.last_response.time if session.history.last_response else time.time())
    moment = Moment(time.time() - last, may_fold, asking=_commanded(session) or squash)
    decision = decide(session.context, scale, session.model, session.settings, moment)
    anchor, through = session.context.anchor, session.context.hidden.pruned_through
    if decision.prune:
        changes.apply(session, [changes.prune_mark(session, decision.prune)])
    _guard(session, decision.rescue)
    pressed = state.pressed and may_fold and session.settings.auto
    if not _commanded(session):
        kind = "squash" if squash else asks.fold_kind(session) if decision.fold or pressed else None
        attempts = state.ask.attempts if state.ask and state.ask.kind == kind else 0
        state.ask = Ask(kind, attempts=attempts) if kind else None
    return anchor if session.context.hidden.pruned_through > through else None


def _guard(session: Session, rescue: Rescue | None) -> None:
    """A second pass, since the first only guesses the size of its block and of any copies."""
    for _ in range(2):
        if rescue:
            mark, cut = changes.rescue_changes(session, rescue)
            changes.apply(session, [mark], cut)
            rescue = plan_rescue(session.context, session.scale, session.limits, asking=False)


def _overhead_notice(session: Session) -> str:
    return (
        f"Foldline: the system prompt and tools alone exceed the fold threshold of {session.limits.wanted:,} tokens, "
        "so no fold can get under it. Raise the threshold, or remove some tools, MCP servers or instructions."
    )


def _ask(session: Session) -> str:
    ask = session.state.ask
    if ask is None:
        return ""
    ask = replace(
        ask, kind=ask.kind if ask.kind == "squash" else asks.fold_kind(session), sent_at=session.history.last_seq
    )
    try:
        text = asks.words(session, ask)
    except FoldlineError as error:
        asks.abandon(session, str(error))
        return ""
    session.state.ask = ask
    return text


def _stop(session: Session) -> Reply:
    """The session was woken for Foldline's sake, and that is done."""
    if session.database.has_queued_prompt(session.id):  # an interrupt would leave it unanswered
        return Reply(shape=shape.current(session), ask=prompts.render("wait"), own_tools_only=True)
    return Reply(shape=shape.current(session), actions=[actions.halt(session)])


def _max_tokens(session: Session, listed: int, size: int) -> int:
    """OpenCode sizes the answer from the whole history, so it may leave too little room or too much."""
    room = min(session.model.output, session.limits.answer_room(size))
    if session.state.ask and session.state.ask.kind == "handoff":
        return min(room, session.settings.local.summary_max_tokens)
    squeezed = listed < min(room, session.limits.window - session.limits.ceiling)
    return room if squeezed or listed > room else listed


def finish_waiting(session: Session) -> None:
    for command, message in session.state.waiting.items():
        changes.finish(command, "done", message)
    session.state.waiting.clear()
