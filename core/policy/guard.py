"""The last resort: making a request fit without the model's help, least harm first."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace

from foldline.core.policy import fold
from foldline.core.policy.context import Context
from foldline.core.policy.size import ASK_TOKENS, Limits, Scale
from foldline.core.policy.transcript import Change, Entry, Hidden, Kind, Output

_SMALLEST_CLIP = 48  # room for the note that says how to recall the rest
_MEDIA_NOTE = 40


@dataclass(frozen=True, slots=True)
class Shed:
    """History to replace with a mechanical block of at most `budget` tokens."""

    span: fold.Span
    budget: int


@dataclass(frozen=True, slots=True)
class Rescue:
    hidden: Hidden
    shed: Shed | None
    actions: tuple[str, ...]


def plan_rescue(context: Context, scale: Scale, limits: Limits, asking: bool) -> Rescue | None:
    """`asking`: this request also asks the model for a summary, which is better than a mechanical block."""
    ceiling = limits.ceiling - (ASK_TOKENS if asking else 0)
    room = ceiling - scale.overhead
    if scale.size(context) <= ceiling or room <= 0:
        return None
    # Well under the ceiling, or the guard would break the cache again at the next step.
    target = scale.overhead + round(room * (0.75 if asking else 0.6))
    trimmed = _trim(context, scale, target, room)
    if scale.size(trimmed) <= (ceiling if asking else target):
        return Rescue(trimmed.hidden, None, _actions(context, trimmed.hidden, None))
    pruned = context.pruned(context.stale.through)
    shed = _shed(pruned, scale, target, budget=min(room // 6, 6_000))
    if shed:
        scale = replace(scale, unexplained=0)
    rest = _trim(_after(pruned, shed) if shed else pruned, scale, target, room)
    if scale.size(rest) > (target + ceiling) // 2:
        rest = _clip(rest, scale, (target + ceiling) // 2, _SMALLEST_CLIP, everything=True)
    if scale.size(rest) > ceiling:
        rest = _clip(rest, scale, ceiling, _SMALLEST_CLIP, everything=True, pins=True)
    if shed is None and rest.hidden == context.hidden:
        return None
    return Rescue(rest.hidden, shed, _actions(context, rest.hidden, shed))


def _trim(context: Context, scale: Scale, target: int, room: int) -> Context:
    context = _prune_early(context, scale, target)
    context = _clip(context, scale, target, smallest=max(room // 24, _SMALLEST_CLIP))
    return _drop_media(context, scale, target)


def _prune_early(context: Context, scale: Scale, target: int) -> Context:
    excess: float = scale.size(context) - target
    through = 0
    for index in context.steps[:-1]:  # the model has not seen the newest step's outputs
        entry = context.entries[index]
        if excess <= 0 and entry.step > context.stale.through:
            break
        if saving := context.saving(entry):
            excess -= saving * scale.factor(entry.step)
            through = entry.step
    return context.pruned(through) if through else context


def _parts(context: Context) -> Iterator[tuple[Entry, Entry | Output, int]]:
    for entry in context.entries:
        if entry.id:
            yield entry, entry, context.body(entry)
        for output in entry.outputs:
            yield entry, output, context.shown(output, entry.step)


def _clip(
    context: Context, scale: Scale, target: int, smallest: int, everything: bool = False, pins: bool = False
) -> Context:
    """Cuts the largest parts down to one common size. The user's request and pins go only with `pins`."""
    excess = scale.size(context) - target
    if excess <= 0:
        return context
    parts = [
        (part.ref, tokens, scale.factor(entry.step))
        for entry, part, tokens in _parts(context)
        if tokens > smallest
        and (everything or (part is not entry and not part.media))
        and (pins or (part is not context.request and part.ref.lstrip("+") not in context.hidden.pinned))
    ]

    def too_little(cap: int) -> bool:
        return sum((tokens - cap) * factor for _, tokens, factor in parts if tokens > cap) < excess

    caps = range(smallest, max((tokens for _, tokens, _ in parts), default=0))
    cap = smallest + max(bisect_left(caps, True, key=too_little) - 1, 0)
    return _with_clips(context, {ref: cap for ref, tokens, _ in parts if tokens > cap})


def _drop_media(context: Context, scale: Scale, target: int) -> Context:
    excess: float = scale.size(context) - target
    clips = {}
    for entry, part, tokens in _parts(context):
        if excess <= 0 or entry.step >= context.last_step:
            break
        text = _text_only(part)
        if part.media and tokens > text and part is not context.request and part.ref not in context.hidden.pinned:
            clips[part.ref] = text
            excess -= (tokens - text) * scale.factor(entry.step)
    return _with_clips(context, clips)


def plan_media_drop(context: Context) -> Rescue | None:
    """For a limit in bytes: all older media, or else the newest too."""
    media = [(entry, part) for entry, part, _ in _parts(context) if part.media and part.ref not in context.hidden.clips]
    older = [pair for pair in media if pair[0].step < context.last_step]
    hidden = _with_clips(context, {part.ref: _text_only(part) for _, part in older or media}).hidden
    return Rescue(hidden, None, _actions(context, hidden, None)) if media else None


def _text_only(part: Entry | Output) -> int:
    return part.tokens - part.media + _MEDIA_NOTE


def _with_clips(context: Context, clips: dict[str, int]) -> Context:
    return context.hiding(replace(context.hidden, clips={**context.hidden.clips, **clips})) if clips else context


def _shed(context: Context, scale: Scale, target: int, budget: int) -> Shed | None:
    """Covers as little as it can, and never the newest step."""
    excess = (scale.size(context) - target) / scale.ratio + budget

    def too_little(tail: int) -> bool:
        span = fold.span(context, tail)
        return span is None or span.tokens < excess

    tail = max(bisect_left(range(1, len(context.steps)), True, key=too_little), 1)
    span = fold.span(context, tail)
    return Shed(span, budget) if span else None


def _after(context: Context, shed: Shed) -> Context:
    """The context as it will be, with a stand-in for the block. It replaces a mechanical block just before it."""
    blocks = [entry for entry in context.entries if entry.kind is Kind.BLOCK]
    if fold.superseded(context.blocks, Change.GUARD):
        blocks.pop()
    covered, _ = fold.split(context.entries, context.hidden.pinned, shed.span.last_step)
    parts = (part for entry in covered for part in entry.parts)
    pins = sum(part.tokens for part in parts if part.ref in context.hidden.pinned)
    stand_in = Entry("", Kind.FRAME, 0, shed.budget + pins + 200)
    entries, hidden = fold.cut(context.entries, context.hidden, shed.span.last_step, [*blocks, stand_in])
    return context.rebuilt(entries, context.blocks, hidden)


def _actions(before: Context, hidden: Hidden, shed: Shed | None) -> tuple[str, ...]:
    media = {part.ref for _, part, _ in _parts(before) if part.media}
    changed = {ref for ref, tokens in hidden.clips.items() if before.hidden.clips.get(ref) != tokens}
    actions = (
        hidden.pruned_through > before.hidden.pruned_through and "pruned early",
        changed - media and f"clipped {len(changed - media)}",
        changed & media and f"dropped {len(changed & media)} media",
        shed and "wrote a mechanical block",
    )
    return tuple(action for action in actions if isinstance(action, str))
