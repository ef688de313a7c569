"""What happens before each request of the agent's."""

import time
from dataclasses import replace

from foldline.core.edits.cuts import carrying
from foldline.core.edits.guarding import fitted, prune_mark, rescue_changes
from foldline.core.engine import moves, recount, shape, summaries, trials
from foldline.core.engine.ask_text import words
from foldline.core.engine.managed import Managed
from foldline.core.engine.protocol import Request, Send, Shape, Stop, Stubs
from foldline.core.errors import FoldlineError
from foldline.core.host.api import Action
from foldline.core.policy import budgets, tools, turn
from foldline.core.policy.context import Context
from foldline.core.policy.fallback import COMPACT_AT
from foldline.core.policy.planner import Facts, fold_kind, plan_step, takes_text
from foldline.core.policy.refusals import Load
from foldline.core.policy.settings import Settings
from foldline.core.policy.size import limits
from foldline.core.policy.transcript import Entry
from foldline.core.policy.turn import Effect, Phase
from foldline.core.session.session import Session
from foldline.core.state.session_state import Sent


def before_step(managed: Managed, request: Request) -> Send | Stop:
    _catch_up(managed)
    session = managed.session
    history = session.history
    own_turn = history.ownership.is_foldlines or (session.context.answered and not history.continues)
    commanded = session.state.turn.commanded
    withheld = tools.withheld(session.context, session.settings, request.other_tools, commanded)
    has_tools, pruned_from, ask = request.has_tools and not withheld, None, ""
    if not session.settings.enabled:
        summaries.cancel(managed, "Foldline was switched off.")
    elif commanded or not own_turn:
        pruned_from = _carry_out_plan(managed, request, has_tools)
        ask = "" if request.closing else _send_ask(managed, request, has_tools)
    state = managed.session.state
    move = turn.before_request(state.turn, moves.situation(managed.session, own_turn), bool(ask), bool(state.trying))
    actions = moves.make(managed, move)
    if Effect.HALT in move.effects:
        return Stop(shape.current(managed.session), actions)
    return _send(managed, request, ask, actions, withheld, pruned_from, own_turn)


def _catch_up(managed: Managed) -> None:
    """Deals with what came of the last request."""
    trials.withdraw_if_stale(managed)
    summaries.judge(managed)
    session = managed.session
    if not (session.history.ownership.is_foldlines and session.state.turn.commanded):
        summaries.drop_own_calls(managed)
    if session.history.upgraded and not session.state.cuts:  # an export from here on must have the blocks too
        managed.apply(cut=carrying(managed.session))
    moves.make(managed, turn.Move(turn.rest(session.state.turn, session.history.step)))


def _carry_out_plan(managed: Managed, request: Request, has_tools: bool) -> Entry | None:
    """Prunes, guards and notes what to ask for. Returns the step from which a prune changed the request."""
    if request.revision != managed.session.revision:
        managed.send_copies()
    recount.sharpen(managed)
    before = managed.session
    if before.scale.overhead >= before.limits.wanted and before.settings.auto:
        managed.notify(
            f"Foldline: the system prompt and tools alone exceed the fold threshold of {before.limits.wanted:,} "
            "tokens, so no fold can get under it. Raise the threshold, or remove some tools, MCP servers or "
            "instructions."
        )
    plan = plan_step(_facts(before, request, has_tools))
    if plan.prune:
        managed.apply_or_try([prune_mark(before, plan.prune)])
    if plan.rescue:
        mark, cut = rescue_changes(managed.session, plan.rescue)
        managed.apply_or_try([mark], cut)
    moves.make(managed, turn.Move(turn.plan(before.state.turn, plan.ask)))
    pruned = managed.session.context.hidden.pruned_through > before.context.hidden.pruned_through
    return before.context.anchor if pruned else None


def _facts(session: Session, request: Request, has_tools: bool) -> Facts:
    now, folded_at = session.state.turn, session.composed.folded_at
    return Facts(
        session.context,
        session.scale,
        session.limits,
        session.model,
        session.settings,
        idle=time.time() - session.requested if session.requested else 0,
        since_fold=session.history.step - folded_at if folded_at else float("inf"),
        last_change=session.composed.last_change,
        cut_waiting=bool(session.state.cuts),
        has_tools=has_tools,
        resumable=_resumable(session, request),
        may_ask=now.phase is not Phase.BACKING_OFF and not request.closing,
        commanded=now.commanded,
        urged=now.urged,
    )


def _resumable(session: Session, request: Request) -> bool:
    """A top-level session can always go on in a new turn. A subagent's parent would take the summary for its answer."""
    return request.resumable or not session.info.parent


def _send_ask(managed: Managed, request: Request, has_tools: bool) -> str:
    session = managed.session
    if (ask := session.state.turn.ask) is None:
        return ""
    resumable = _resumable(session, request)
    kind = ask.kind if ask.kind == "squash" else fold_kind(session.model, resumable)  # the model may have changed
    ask = replace(ask, kind=kind, takes_text=takes_text(kind, session.settings, resumable))
    try:
        text = words(session, ask, has_tools)
    except FoldlineError as error:
        summaries.cancel(managed, str(error))
        return ""
    managed.note(turn=turn.send(session.state.turn, ask, session.history.last_seq))
    return text


def _send(
    managed: Managed,
    request: Request,
    ask: str,
    actions: list[Action],
    withheld: list[str],
    pruned_from: Entry | None,
    own_turn: bool,
) -> Send:
    session = managed.session
    history, settings, state, context = session.history, session.settings, session.state, session.context
    sent_as: Shape | Stubs | None = None
    if not settings.enabled and _is_native_due(session):
        # OpenCode's compaction lands only after this step, so this one request may still have to be made to fit.
        actions = actions or (session.host.compact_natively(session.id) if context.steps else [])
        composed = fitted(session)
        sent_as, context = shape.for_one_request(session, composed), composed.context
    elif own_turn and history.ownership.left_over:  # the model must not see a prompt that the user has stopped
        sent_as = shape.for_one_request(session, session.composed, without=history.ownership.left_over)
    elif request.revision != session.revision:
        sent_as = shape.update(session, request.revision)
    caching = shape.caching_of(session, pruned_from) if settings.enabled or context.hidden.pruned_through else None
    asked = session.count(ask) if ask else 0
    load = Load(session.scale.size(context) + asked, context.files, bool(caching and caching.edge))
    estimate, only_adds = session.scale.preamble + context.tokens + asked, sent_as is None and request.preamble is None
    seq, step, checkpoint = history.last_seq, history.step + 1, session.composed.checkpoint
    managed.note(
        sent=Sent(seq, step, session.model.key, estimate, checkpoint, bool(ask), load, only_adds),
        trying=state.trying and replace(state.trying, sent_at=seq),
        requested=time.time(),
    )
    most = settings.local.summary_max_tokens if ask and state.turn.ask and state.turn.ask.kind == "handoff" else None
    return Send(
        shape=sent_as,
        ask=ask,
        templated=session.model.templated,
        unprompted=bool(ask) or _only_looks_prompted(context),
        max_tokens=budgets.answer_cap(request.max_tokens, load.tokens, context, session.model, session.limits, most),
        caching=caching,
        hide_tools=withheld,
        own_tools_only=own_turn,
        confirm=settings.permission == "ask",
        debug=settings.debug,
        actions=actions,
    )


def _is_native_due(session: Session) -> bool:
    native = Settings(ratio=COMPACT_AT, threshold=session.model.window)
    return session.size >= limits(session.context, session.scale, session.model, native).fold_at


def _only_looks_prompted(context: Context) -> bool:
    """After a cut, the request can end on the user's latest though the agent has long been at work on it."""
    if not context.blocks or context.entries[-1].is_response:
        return False
    folded_through = max(block.last_step for block in context.blocks)
    return context.request is None or context.request.step < max(folded_through, context.last_step)
