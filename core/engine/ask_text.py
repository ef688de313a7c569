"""The words of Foldline's request for a summary."""

from foldline.core import prompts
from foldline.core.errors import FoldlineError
from foldline.core.policy import budgets, fold, replies, wording
from foldline.core.policy.refs import label
from foldline.core.policy.squash import chosen_range
from foldline.core.policy.turn import Ask
from foldline.core.session.session import Session


def words(session: Session, ask: Ask, has_tools: bool) -> str:
    """Raises FoldlineError if what it asks for is no longer there."""
    tag, text = _squash(session, ask) if ask.kind == "squash" else ("", _fold(session, ask, has_tools))
    extra = [prompts.render("instruction", text=ask.instruction)] if ask.instruction else []
    if ask.takes_text:
        form = "marker-instead" if ask.kind == "fold" and has_tools else "marker"
        extra.append(prompts.render(form, opening=replies.OPENING, closing=replies.CLOSING))
    return "\n".join((f'{replies.REQUEST_TAG} kind="{ask.kind}"{tag}>', text, *extra, "</foldline-request>"))


def _fold(session: Session, ask: Ask, has_tools: bool) -> str:
    local, tail = session.settings.local, fold.tail_steps(session.model, session.settings)
    span = fold.span(session.context, tail)
    if span is None:
        raise FoldlineError("Nothing is left to fold.")
    if ask.kind == "handoff":
        text = local.summary_prompt or prompts.render("handoff", words=budgets.handoff_words(local.summary_max_tokens))
        return f"{text}\n{prompts.render('handoff-again')}" if ask.attempts else text
    blocks = session.context.blocks
    return prompts.render(
        "fold",
        how=prompts.render("fold-by-tool" if has_tools else "fold-by-text"),
        scope=f"everything after block [{label(len(blocks) - 1)}]" if blocks else "the conversation so far",
        tail=prompts.render("fold-tail", steps=wording.plural(tail, "response")),
        words=budgets.fold_words(span.tokens, session.model),
    )


def _squash(session: Session, ask: Ask) -> tuple[str, str]:
    blocks = session.context.blocks
    listed = "\n".join(f"[{label(index)}] {block.topic} ({fold.steps_of(block)})" for index, block in enumerate(blocks))
    if not ask.blocks:
        return "", prompts.render("squash", range=prompts.render("squash-choose"), blocks=listed)
    chosen = chosen_range(blocks, ask.blocks)
    first, last = label(chosen.start), label(chosen.stop - 1)
    text = prompts.render("squash", range=prompts.render("squash-range", first=first, last=last), blocks=listed)
    return f' from="{first}" to="{last}"', text
