"""The model's tools: `compress`, `squash` and `recall`."""

from typing import Any

from foldline.core import prompts
from foldline.core.edits.cuts import folding, new_block, squashing
from foldline.core.engine import moves, shape, summaries, trials
from foldline.core.engine.managed import Managed
from foldline.core.engine.protocol import Mistake, Result, Tool, Wait
from foldline.core.errors import FoldlineError
from foldline.core.host.passages import Passage, own_passage
from foldline.core.host.rows import Response
from foldline.core.policy import budgets, fold, refs, turn
from foldline.core.policy.refs import RefKind, label
from foldline.core.policy.squash import chosen_range, squash_range
from foldline.core.policy.transcript import Change
from foldline.core.search import recall
from foldline.core.session.session import Session
from foldline.core.state.cut import Cut


def run_tool(managed: Managed, call: Tool) -> Result | Mistake | Wait:
    trials.settle(managed, answering=True)
    settings = managed.session.settings
    try:
        if not settings.enabled or settings.permission == "deny":
            raise FoldlineError(f"{call.name} is switched off. Carry on without it.")
        return _recall(managed.session, call.input) if call.name == "recall" else _summary(managed, call)
    except FoldlineError as error:
        return Mistake(str(error))


def _recall(session: Session, arguments: dict[str, Any]) -> Result:
    matches = recall.search(session, _text(arguments, "query"))
    offset = arguments.get("offset")
    size = min(recall.ANSWER_CHARS, session.model.window // 4)
    found = recall.excerpts(matches, offset if isinstance(offset, int) else None, size)
    return Result(prompts.render("recall", matches=found) if matches else recall.NO_MATCH)


def _text(arguments: dict[str, Any], name: str) -> str:
    value = arguments.get(name)
    if not isinstance(value, str) or not value.strip():
        raise FoldlineError(f"`{name}` is empty. Call again with `{name}` as a non-empty string.")
    return value.strip()


def _summary(managed: Managed, call: Tool) -> Result | Wait:
    session = managed.session
    seq = session.host.seq_of(call.message)
    response = None if seq is None else session.host.row(session.id, seq)
    if not isinstance(response, Response) or not response.streamed:
        return Wait()  # more calls may follow in this response
    if len(response.tools) > 1:
        raise FoldlineError(f"Nothing was hidden: call {call.name} alone, with no other tool call in the response.")
    cuts = session.state.cuts
    # The bridge repeats a call if the engine dies before answering it.
    if not (cuts and cuts[-1].seq == session.history.last_seq and cuts[-1].change in (Change.FOLD, Change.SQUASH)):
        summary, topic = _text(call.input, "summary"), _text(call.input, "topic")
        summaries.drop_own_calls(managed)
        make = _compress if call.name == "compress" else _squash
        summaries.accept(managed, make(managed.session, call.input, topic, summary, _said_beside(session, response)))
    session = managed.session
    actions = moves.make(managed, turn.after_tool(session.state.turn, moves.situation(session)))
    return Result(f"{session.state.cuts[-1].note}.", shape.committing(session, without=[call.message]), actions)


def _said_beside(session: Session, response: Response) -> list[Passage]:
    """The step that calls the tool is never sent again, but what it told the user must stay in view."""
    if not (text := response.text.strip()):
        return []
    ref = refs.copy_ref(refs.name(RefKind.STEP, session.history.step + 1))
    return [own_passage(ref, 0, response.seq, prompts.render("said-beside", text=text))]


def _compress(session: Session, arguments: dict[str, Any], topic: str, summary: str, beside: list[Passage]) -> Cut:
    ask, step, folded_at = session.state.turn.ask, session.history.step, session.composed.folded_at
    if ask and ask.kind == "squash":
        raise FoldlineError("A squash was asked for: call squash, not compress.")
    if ask is None and folded_at and step - folded_at < fold.COOLDOWN:
        raise FoldlineError("The history was only just folded. Carry on with the task.")
    span = fold.span(session.context, fold.tail_steps(session.model, session.settings))
    if span is None:
        raise FoldlineError("There is too little history to fold. Carry on with the task.")
    _check_size(session, summary, span.tokens + session.scale.unexplained)
    return folding(session, new_block(session, Change.FOLD, span, topic, summary), step + 1, beside)


def _squash(session: Session, arguments: dict[str, Any], topic: str, summary: str, beside: list[Passage]) -> Cut:
    ask, context = session.state.turn.ask, session.context
    if ask and ask.kind != "squash":
        raise FoldlineError("A fold was asked for: call compress, not squash.")
    chosen = squash_range(context.blocks, _text(arguments, "from"), _text(arguments, "to"))
    if ask and ask.blocks and chosen != (wanted := chosen_range(context.blocks, ask.blocks)):
        raise FoldlineError(
            f'The user chose the range: send from "{label(wanted.start)}", to "{label(wanted.stop - 1)}".'
        )
    _check_size(session, summary, sum(entry.tokens for entry in context.entries[chosen]))
    return squashing(session, chosen, topic, summary, beside)


def _check_size(session: Session, summary: str, replaced: int) -> None:
    if not summaries.is_short_enough(session, summary, replaced):
        most = budgets.retry_words(replaced)
        raise FoldlineError(f"Nothing was hidden: the summary is too long. Call again with at most {most} words.")
