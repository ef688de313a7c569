"""What a fold covers, and what it leaves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from foldline.core.policy.context import Context
from foldline.core.policy.model import Model
from foldline.core.policy.refs import source
from foldline.core.policy.settings import Settings
from foldline.core.policy.transcript import Block, Change, Entry, Hidden, Kind

COOLDOWN = 3  # responses after a fold in which no automatic one comes
_REPLACED = (Kind.BLOCK, Kind.FRAME, Kind.OWN)  # by every cut


@dataclass(frozen=True, slots=True)
class Span:
    """The history that one block replaces. It always ends on a whole step."""

    first_step: int
    last_step: int
    tokens: int  # that the fold would free, before its summary is added


def tail_steps(model: Model, settings: Settings) -> int:
    """How many of the newest steps a fold keeps verbatim. A handoff keeps none."""
    return 0 if model.local else settings.protected_turns


def steps_of(covered: Block | Span) -> str:
    first, last = covered.first_step, covered.last_step
    return f"step {first}" if first == last else f"steps {first}–{last}"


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


def superseded(blocks: Sequence[Block], origin: Change) -> list[Block]:
    """What a new block replaces: a handoff the previous handoff, and a mechanical block one just before it."""
    if origin is Change.HANDOFF:
        return [block for block in blocks if block.origin is origin]
    return [block for block in blocks[-1:] if block.origin is origin is Change.GUARD]


def split(entries: Sequence[Entry], pinned: frozenset[str], last_step: int) -> tuple[list[Entry], list[Entry]]:
    """The entries that a cut after `last_step` covers, and those that stay verbatim."""
    request = next((entry for entry in reversed(entries) if entry.kind is Kind.USER), None)
    mode = next((entry for entry in reversed(entries) if entry.sets_mode), None)
    covered: list[Entry] = []
    kept: list[Entry] = []
    for entry in entries:
        if entry.kind not in _REPLACED:
            stays = entry is request or entry is mode or (entry.kind is not Kind.STEP and source(entry.ref) in pinned)
            (covered if _order(entry) <= (last_step, False) and not stays else kept).append(entry)
    return covered, kept


def cut(
    entries: Sequence[Entry], hidden: Hidden, last_step: int, head: Sequence[Entry], keep: Sequence[str] = ()
) -> tuple[list[Entry], Hidden]:
    """What is left once `head` has replaced the old blocks and the history up to `last_step`, but for `keep`."""
    supplied = {source(part.ref) for entry in head for part in entry.parts}
    _, kept = split(entries, hidden.pinned.union(keep), last_step)
    rest = (entry for entry in kept if source(entry.ref) not in supplied)
    return sorted([*head, *rest], key=_order), _still_hidden(hidden, kept)


def _order(entry: Entry) -> tuple[int, bool]:
    return entry.step, entry.kind is not Kind.STEP


def _still_hidden(hidden: Hidden, kept: Sequence[Entry]) -> Hidden:
    refs = {source(part.ref) for entry in kept for part in entry.parts}
    clips = {ref: tokens for ref, tokens in hidden.clips.items() if source(ref) in refs}
    exact = {part.ref for entry in kept for part in entry.parts}
    shortened = {ref: status for ref, status in hidden.shortened.items() if ref in exact}
    return replace(hidden, clips=clips, restored=hidden.restored & refs, shortened=shortened)
