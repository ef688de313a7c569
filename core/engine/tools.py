"""The model's tools: `compress`, `squash` and `recall`."""

from typing import Any

from foldline.core import prompts
from foldline.core.edits.cuts import folding, new_block, squashing
from foldline.core.edits.proposals import MAX_SUMMARY_CHARS, chosen_range
from foldline.core.engine import actions, asks, refusals
from foldline.core.engine.protocol import Reply, Tool
from foldline.core.engine.shape import committing
from foldline.core.errors import FoldlineError
from foldline.core.host.checkpoint import Cut
from foldline.core.host.opencode2.store import Row
from foldline.core.host.passages import Passage, said
from foldline.core.policy import fold
from foldline.core.policy.planner import tail_steps
from foldline.core.policy.squash import squash_range
from foldline.core.policy.transcript import Change, copy_ref, label
from foldline.core.search import recall
from foldline.core.session.session import Session


def run_tool(session: Session, call: Tool) -> Reply:
    refusals.settle(session, answering=True)
    try:
        if not session.settings.enabled or session.settings.permission == "deny":
            raise FoldlineError(f"{call.name} is switched off. Carry on without it.")
        return _recall(session, call.input) if call.name == "recall" else _summary(session, call)
    except FoldlineError as error:
        return Reply(error=str(error))


def _recall(session: Session, arguments: dict[str, Any]) -> Reply:
    matches = recall.search(session, _text(arguments, "query"))
    offset = arguments.get("offset")
    size = min(recall.ANSWER_CHARS, session.model.window // 4)
    found = recall.excerpts(matches, offset if isinstance(offset, int) else None, size)
    return Reply(text=prompts.render("recall", matches=found) if matches else recall.NO_MATCH)


def _text(arguments: dict[str, Any], name: str) -> str:
    value = arguments.get(name)
    if not isinstance(value, str) or not value.strip():
        raise FoldlineError(f"`{name}` is empty. Call again with `{name}` as a non-empty string.")
    return value.strip()


def _summary(session: Session, call: Tool) -> Reply:
    seq = session.database.seq_of(call.message)
    row = None if seq is None else session.database.row(session.id, seq)
    if row is None or "streamed" not in row.data["time"]:
        return Reply(again=True)  # more calls may follow in this response
    if sum(part["type"] == "tool" for part in row.data["content"]) > 1:
        raise FoldlineError(f"Nothing was hidden: call {call.name} alone, with no other tool call in the response.")
    cuts = session.state.cuts
    # The bridge repeats a call if the engine dies before answering it.
    if not (cuts and cuts[-1].seq == session.history.last_seq and cuts[-1].change in (Change.FOLD, Change.SQUASH)):
        summary, topic = _text(call.input, "summary"), _text(call.input, "topic")
        make = _compress if call.name == "compress" else _squash
        asks.drop_strays(session)
        asks.fulfil(session, make(session, call.input, topic, summary, _said_beside(session, row)))
    note, shape = session.state.cuts[-1].note, committing(session)
    shape.drop.append(call.message)
    after = [actions.settled(session)] if session.history.woken else []
    return Reply(shape=shape, text=f"{note}.", actions=[actions.commit(session), *after])


def _said_beside(session: Session, row: Row) -> list[Passage]:
    """The step that calls the tool is never sent again, but what it told the user must stay in view."""
    text = "\n".join(part["text"] for part in row.data["content"] if part["type"] == "text").strip()
    ref = copy_ref(f"s{session.history.step + 1}")
    return [said(ref, 0, f"foldline:{row.seq}:{ref}", prompts.render("said-beside", text=text))] if text else []


def _compress(session: Session, arguments: dict[str, Any], topic: str, summary: str, beside: list[Passage]) -> Cut:
    ask, step = session.state.ask, session.history.step
    if ask and ask.kind == "squash":
        raise FoldlineError("A squash was asked for: call squash, not compress.")
    if ask is None and session.folded_at and step - session.folded_at < fold.COOLDOWN:
        raise FoldlineError("The history was only just folded. Carry on with the task.")
    span = fold.span(session.context, tail_steps(session.model, session.settings))
    if span is None:
        raise FoldlineError("There is too little history to fold. Carry on with the task.")
    _check_size(session, summary, span.tokens + session.scale.unexplained)
    return folding(session, new_block(session, Change.FOLD, span, topic, summary), step + 1, beside)


def _squash(session: Session, arguments: dict[str, Any], topic: str, summary: str, beside: list[Passage]) -> Cut:
    ask, context = session.state.ask, session.context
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
    if not asks.is_short_enough(session, summary, replaced):
        words = min(replaced, MAX_SUMMARY_CHARS // 4) // 4
        raise FoldlineError(f"Nothing was hidden: the summary is too long. Call again with at most {words} words.")
