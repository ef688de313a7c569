"""What a fold covers, and what it leaves."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from foldline.core.policy.context import Context
from foldline.core.policy.transcript import Block, Entry, Hidden, Kind

COOLDOWN = 3  # responses after a fold in which no automatic one comes
_HEAD = (Kind.BLOCK, Kind.FRAME)


@dataclass(frozen=True, slots=True)
class Span:
    """The history that one block replaces. It always ends on a whole step."""

    first_step: int
    last_step: int
    tokens: int  # that the fold would free, before its summary is added


def span(context: Context, tail: int) -> Span | None:
    """Everything after the newest block, but for the newest `tail` steps."""
    if len(context.steps) <= tail:
        return None
    end = context.steps[-tail - 1]
    freed = context.tokens - context.tokens_from(end + 1) - context.block_tokens
    request = context.request
    if request is not None and request.step < context.entries[end].step:
        freed -= context.body(request)
    return Span(context.entries[context.steps[0]].step, context.entries[end].step, freed)


def split(context: Context, last_step: int) -> tuple[list[Entry], list[Entry]]:
    """The entries that a cut after `last_step` covers, and those that stay verbatim."""
    covered: list[Entry] = []
    kept: list[Entry] = []
    for entry in context.entries:
        if entry.kind in _HEAD or entry.kind is Kind.OWN:
            continue
        before = entry.step < last_step or (entry.step == last_step and entry.kind is Kind.STEP)
        pinned = entry.kind is not Kind.STEP and entry.ref.lstrip("+") in context.hidden.pinned
        (covered if before and not pinned and entry is not context.request else kept).append(entry)
    return covered, kept


def cut(context: Context, last_step: int, blocks: tuple[Block, ...], head: Sequence[Entry]) -> Context:
    """The context once `head`, which shows `blocks`, has replaced the old blocks and the history to `last_step`."""
    _, kept = split(context, last_step)
    supplied = {entry.ref for entry in head}
    entries = [*head, *(entry for entry in kept if entry.ref not in supplied)]
    return context.rebuilt(entries, blocks, _still_hidden(context.hidden, kept))


def _still_hidden(hidden: Hidden, kept: Iterable[Entry]) -> Hidden:
    refs = {part.ref.lstrip("+") for entry in kept for part in (entry, *entry.outputs)}
    clips = {ref: tokens for ref, tokens in hidden.clips.items() if ref.lstrip("+") in refs}
    return replace(hidden, clips=clips, restored=hidden.restored & refs)
