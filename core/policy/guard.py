"""The last resort: making a request fit without the model's help, least harm first."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

from foldline.core.policy import copies, fold, refs
from foldline.core.policy.context import Context
from foldline.core.policy.size import ASK_TOKENS, Limits, Scale
from foldline.core.policy.transcript import PROVIDER_CHECKPOINT, Change, Entry, Hidden, Kind, Output, size_with_files

_SMALLEST_CLIP = 48  # room for the note that says how to recall the rest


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


class _Worth(IntEnum):
    """How much it hurts to lose an image or a document."""

    SEEN = 0
    UNSEEN = 1
    ASKED_FOR = 2  # it is pinned, or in the user's latest request


def plan_rescue(context: Context, scale: Scale, limits: Limits, asking: bool) -> Rescue | None:
    """`asking`: this request also asks the model for a summary, which is better than a mechanical block."""
    rest, shed = _limit_files(context, limits.files), None
    ceiling = limits.ceiling - (ASK_TOKENS if asking else 0)
    if scale.overhead < ceiling < scale.size(rest):
        rest, shed = _fit(rest, scale, ceiling, asking, limits.spares_request)
    if shed is None and rest.hidden == context.hidden:
        return None
    return Rescue(rest.hidden, shed, _actions(context, rest.hidden, shed))


def _fit(
    context: Context, scale: Scale, ceiling: int, asking: bool, spares_request: bool
) -> tuple[Context, Shed | None]:
    room = ceiling - scale.overhead
    # Well under the ceiling, or the guard would break the cache again at the next step.
    target = scale.overhead + round(room * (0.75 if asking else 0.6))
    if not spares_request:
        context = _clip_hopeless_request(context, scale, room)
    trimmed = _trim(context, scale, target, room)
    if scale.size(trimmed) <= (ceiling if asking else target):
        return trimmed, None
    pruned = copies.pruned(context, context.stale.through)
    shed = _shed(pruned, scale, target, budget=min(room // 6, 6_000))
    scale = replace(scale, unexplained=0) if shed else scale
    rest = _trim(_after(pruned, shed) if shed else pruned, scale, target, room)
    newest = rest.entries[rest.steps[-1]] if rest.steps else None
    bulky = newest is not None and newest.tokens * scale.factor(newest.step) > room / 2
    if bulky and scale.size(rest) > ceiling and (everything := fold.span(pruned, tail=0)):
        shed = Shed(everything, min(room // 6, 6_000))
        rest = _trim(_after(pruned, shed), scale, target, room)
    return _squeeze(rest, scale, (target + ceiling) // 2, ceiling, spares_request), shed


def _trim(context: Context, scale: Scale, target: int, room: int) -> Context:
    """What costs the model only old detail."""
    context = _prune_early(context, scale, target)
    context = _clip(context, scale, target, smallest=max(room // 24, _SMALLEST_CLIP))
    return _drop_files(context, scale, target, _Worth.SEEN)


def _squeeze(context: Context, scale: Scale, target: int, ceiling: int, spares_request: bool) -> Context:
    """What is left when no more history can go: blocks and messages, new images, then pins and the request."""
    # New images count as old at the next step, so no text is given up for them.
    unseen = scale.size(context) - scale.size(_drop_files(context, scale, 0, _Worth.UNSEEN))
    context = _clip(context, scale, target + unseen, _SMALLEST_CLIP, messages=True)
    context = _drop_files(context, scale, ceiling, _Worth.UNSEEN)
    context = _clip(context, scale, ceiling, _SMALLEST_CLIP, messages=True)
    spared = context.request if spares_request else None
    context = _drop_files(context, scale, ceiling, _Worth.ASKED_FOR, spared)
    return _clip(context, scale, ceiling, _SMALLEST_CLIP, messages=True, pins=True, spared=spared)


def _clip_hopeless_request(context: Context, scale: Scale, room: int) -> Context:
    """One that would not fit even alone goes first, so that nothing else is given up for it."""
    request = context.request
    if request is None or context.body(request) * scale.factor(request.step) <= room:
        return context
    return _with_clips(context, {request.ref: max(round(room / 2 / scale.factor(request.step)), _SMALLEST_CLIP)})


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
    return copies.pruned(context, through) if through else context


def _parts(context: Context) -> Iterator[tuple[Entry, Entry | Output, int]]:
    """All that can be shortened, each with its entry and its present size."""
    for entry in context.entries:
        if entry.id not in ("", PROVIDER_CHECKPOINT) and not entry.is_response:
            yield entry, entry, context.body(entry)
        for output in entry.outputs:
            yield entry, output, context.shown(output, entry.step)


def _asked_for(context: Context, part: Entry | Output) -> bool:
    return part is context.request or refs.source(part.ref) in context.hidden.pinned


def _clip(
    context: Context,
    scale: Scale,
    target: int,
    smallest: int,
    messages: bool = False,
    pins: bool = False,
    spared: Entry | None = None,
) -> Context:
    """Cuts the largest outputs down to one common size. The user's request and pins go only with `pins`."""
    excess = scale.size(context) - target
    if excess <= 0:
        return context
    parts = [
        (part.ref, tokens, scale.factor(entry.step))
        for entry, part, tokens in _parts(context)
        if tokens > smallest
        and (messages or part is not entry)
        and (pins or not _asked_for(context, part))
        and part is not spared
        and not (part.files and context.files_shown(entry, part))
    ]

    def too_little(cap: int) -> bool:
        return sum((tokens - cap) * factor for _, tokens, factor in parts if tokens > cap) < excess

    caps = range(smallest, max((tokens for _, tokens, _ in parts), default=0))
    cap = smallest + max(bisect_left(caps, True, key=too_little) - 1, 0)
    return _with_clips(context, {ref: cap for ref, tokens, _ in parts if tokens > cap})


def _files(context: Context, most: _Worth, spared: Entry | None = None) -> Iterator[tuple[Entry, Entry | Output, int]]:
    """One item for each image or document, in the order in which they go: its part, and how many that then has left."""

    def worth(entry: Entry, part: Entry | Output) -> _Worth:
        if _asked_for(context, part):
            return _Worth.ASKED_FOR
        return _Worth.SEEN if entry.step < context.last_step else _Worth.UNSEEN

    holders = [(entry, part) for entry, part, _ in (_parts(context) if context.files else ()) if part.files]
    for entry, part in sorted(holders, key=lambda holder: worth(*holder)):
        if worth(entry, part) <= most and part is not spared:
            yield from ((entry, part, left) for left in reversed(range(context.files_shown(entry, part))))


def _drop_files(context: Context, scale: Scale, target: int, most: _Worth, spared: Entry | None = None) -> Context:
    excess: float = scale.size(context) - target
    clips: dict[str, int] = {}
    for entry, part, left in _files(context, most, spared):
        if excess <= 0:
            break
        before = clips.get(part.ref, context.hidden.clips.get(part.ref, part.tokens))
        clips[part.ref] = size_with_files(part, left)
        excess -= (before - clips[part.ref]) * scale.factor(entry.step)
    return _with_clips(context, clips)


def _limit_files(context: Context, limit: float) -> Context:
    """Old ones go down to half of the limit, or each new one would break the cache."""
    if context.files <= limit:
        return context
    for most, goal in ((_Worth.SEEN, limit // 2), (_Worth.ASKED_FOR, limit)):
        surplus = list(_files(context, most))[: max(context.files - int(goal), 0)]
        context = _with_clips(context, {part.ref: size_with_files(part, left) for _, part, left in surplus})
    return context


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
    pins = sum(part.tokens + copies.HEADING_TOKENS for part in parts if part.ref in context.hidden.pinned)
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
