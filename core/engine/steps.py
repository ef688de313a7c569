"""What happens before each request of the agent's."""

import time
from dataclasses import replace

from foldline.core.engine import actions, asks, changes, recount, refusals, shape
from foldline.core.engine.protocol import Reply, Request
from foldline.core.errors import FoldlineError
from foldline.core.policy import fold
from foldline.core.policy.context import Context
from foldline.core.policy.guard import Rescue, plan_rescue
from foldline.core.policy.planner import Moment, decide
from foldline.core.policy.refusals import Load
from foldline.core.policy.settings import Settings
from foldline.core.policy.size import limits
from foldline.core.policy.squash import squash_due
from foldline.core.policy.transcript import OWN_TOOLS, Entry, Hidden, Kind
from foldline.core.session.session import Session
from foldline.core.state.session_state import Ask, Sent

_ALL_TOOLS = sorted({*OWN_TOOLS, "recall"})
_MAX_TOOLS = 128  # OpenAI and others refuse a request with more
_NATIVE_AT = 0.85  # of the window, when Foldline is switched off


def before_step(session: Session, request: Request) -> Reply:
    state, history, enabled = session.state, session.history, session.settings.enabled
    _catch_up(session)
    woken = history.woken or session.context.answered
    reply = Reply(hide_tools=hidden_tools(session, request), confirm=session.settings.permission == "ask")
    has_tools, pruned_from = request.has_tools and not reply.hide_tools, None
    if not enabled:
        asks.abandon(session, "Foldline was switched off.")
    elif _commanded(session) or not woken:
        if request.revision != session.revision:
            changes.send_copies(session)
        pruned_from = _manage(session, request, has_tools)
        reply.ask = "" if request.closing else _ask(session, has_tools)
    if woken and not reply.ask:
        return _stop(session)
    # A checkpoint would come between a request and the judging of its answer.
    if state.cuts and not reply.ask and not state.trying:
        reply.actions.append(actions.commit(session))
    elif not state.cuts and not woken:
        finish_waiting(session)
    if woken and history.owner.dormant:  # the model must not see a prompt that the user has stopped
        reply.shape = shape.without(session, history.owner.dormant)
    elif request.revision != session.revision:
        reply.shape = shape.update(session, request.revision)
    context = session.context if enabled else _leave_to_opencode(session, reply)
    if enabled or context.hidden.pruned_through:
        reply.caching = shape.caching_of(session, pruned_from)
    reply.own_tools_only, reply.debug, reply.templated = woken, session.settings.debug, session.model.templated
    reply.unprompted = bool(reply.ask) or _only_looks_prompted(context)
    asked = session.count(reply.ask) if reply.ask else 0
    load = Load(session.scale.size(context) + asked, context.files, bool(reply.caching and reply.caching.edge))
    reply.max_tokens = max_tokens(session, request.max_tokens, load.tokens)
    estimate, only_adds = state.fixed + context.tokens + asked, reply.shape is None and request.fixed is None
    state.sent = Sent(
        history.last_seq,
        history.step + 1,
        session.model.key,
        estimate,
        session.checkpoint_id,
        bool(asked),
        load,
        only_adds,
    )
    if state.trying:
        state.trying.sent_at = history.last_seq
    state.requested = time.time()
    return reply


def _catch_up(session: Session) -> None:
    """Deals with what came of the last request."""
    trying = session.state.trying
    if trying and (trying.sent_at not in (None, session.history.last_seq) or trying.trial.model != session.model.key):
        refusals.withdraw(session)  # the session has moved on, and the trial's request was never accepted
    asks.settle(session)
    if not (session.history.woken and _commanded(session)):
        asks.drop_strays(session)


def _only_looks_prompted(context: Context) -> bool:
    """After a cut, the request can end on the user's latest though the agent has long been at work on it."""
    if not context.blocks or context.entries[-1].is_response:
        return False
    folded_through = max(block.last_step for block in context.blocks)
    return context.request is None or context.request.step < max(folded_through, context.last_step)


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


def hidden_tools(session: Session, request: Request) -> list[str]:
    if not session.settings.enabled or session.settings.permission == "deny":
        return _ALL_TOOLS
    if not _has_room_for_tools(request):
        return _ALL_TOOLS
    newest = session.context.entries[-3:]
    looping = len(newest) == 3 and all(entry.kind is Kind.OWN for entry in newest) and not _commanded(session)
    return sorted(OWN_TOOLS) if looping else []


def _has_room_for_tools(request: Request) -> bool:
    """An agent with no tools may run on a model that takes none. And Foldline's must not be the three too many."""
    return request.other_tools > 0 and not _MAX_TOOLS - len(_ALL_TOOLS) < request.other_tools <= _MAX_TOOLS


def _manage(session: Session, request: Request, has_tools: bool) -> Entry | None:
    """Prunes, guards and chooses what to ask for. Returns the step from which a prune changed the request."""
    recount.sharpen(session)
    state, step = session.state, session.history.step
    scale, window = session.scale, session.model.window
    if scale.overhead >= session.limits.wanted and session.settings.auto:
        changes.notify(session, _overhead_notice(session))
    speaks = step >= state.quiet_until and not request.closing
    squash = speaks and has_tools and not state.cuts and squash_due(session.context, session.last_change, window)
    cooling = session.folded_at and step - session.folded_at < fold.COOLDOWN
    by_text = asks.may_fold_in_text(session) and not (request.has_tools and _has_room_for_tools(request))
    may_fold = speaks and not cooling and (has_tools or by_text or asks.fold_kind(session) == "handoff")
    moment = Moment(time.time() - (session.requested or time.time()), may_fold, asking=_commanded(session) or squash)
    decision = decide(session.context, scale, session.model, session.settings, moment)
    anchor, through = session.context.anchor, session.context.hidden.pruned_through
    if decision.prune:
        changes.apply_or_try(session, [changes.prune_mark(session, decision.prune)])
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
            changes.apply_or_try(session, [mark], cut)
            rescue = plan_rescue(session.context, session.scale, session.limits, asking=False)


def _overhead_notice(session: Session) -> str:
    return (
        f"Foldline: the system prompt and tools alone exceed the fold threshold of {session.limits.wanted:,} tokens, "
        "so no fold can get under it. Raise the threshold, or remove some tools, MCP servers or instructions."
    )


def _ask(session: Session, has_tools: bool) -> str:
    ask = session.state.ask
    if ask is None:
        return ""
    ask = replace(
        ask, kind=ask.kind if ask.kind == "squash" else asks.fold_kind(session), sent_at=session.history.last_seq
    )
    try:
        text = asks.words(session, ask, has_tools)
    except FoldlineError as error:
        asks.abandon(session, str(error))
        return ""
    session.state.ask = ask
    return text


def _stop(session: Session) -> Reply:
    """The session was woken for Foldline's sake, and that is done."""
    commits = session.state.cuts and session.history.owner.commits
    saving = [actions.commit(session), actions.settled(session)] if commits else []
    return Reply(shape=shape.current(session), actions=[*saving, *actions.halt(session)])


def max_tokens(session: Session, listed: int, size: int) -> int:
    """OpenCode sizes the answer from the whole history, so it may leave too little room or too much.

    Where it sends no cap, the provider may refuse one.
    """
    if not listed:
        return 0
    limits, context = session.limits, session.context
    room = min(session.model.output, limits.answer_room(size))
    if session.state.ask and session.state.ask.kind == "handoff":
        return min(room, session.settings.local.summary_max_tokens)
    hides = bool(context.blocks) or context.hidden != Hidden()
    squeezed = hides and listed < min(room, limits.window + limits.doubt - limits.ceiling)
    return room if squeezed or listed > room else listed


def finish_waiting(session: Session) -> None:
    for command, message in session.state.waiting.items():
        changes.finish(command, "done", message)
    session.state.waiting.clear()
