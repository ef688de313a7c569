"""The work of a session, as sizes and times, without anything that a context manager added."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from statistics import fmean

from foldline.core.host.api import Host, SessionInfo
from foldline.core.host.rows import Compaction, Response
from foldline.core.policy import refs
from foldline.core.policy.budgets import USUAL_SUMMARY_TOKENS
from foldline.core.policy.size import USUAL_PREAMBLE, Reading, Scale
from foldline.core.policy.tally import Usage
from foldline.core.policy.tokens import estimate
from foldline.core.policy.transcript import Entry, Kind

Tick = Callable[[], None]  # called at each step of long work


@dataclass(frozen=True, slots=True)
class Event:
    entry: Entry
    time: float  # for a step, when its request was sent
    usage: Usage = field(default_factory=Usage)
    dollars: float = 0  # that OpenCode recorded for it


@dataclass(frozen=True, slots=True)
class Recording:
    events: tuple[Event, ...]
    scale: Scale
    summary: int = USUAL_SUMMARY_TOKENS  # the size of each summary that the replay has to imagine
    inherited: int = 0  # the steps that a fork copied from its parent


def read_recording(host: Host, info: SessionInfo, tick: Tick = lambda: None) -> Recording:
    events: list[Event] = []
    summaries: list[int] = []
    forked_at, step, inherited = host.forked_at(info), 0, 0
    for row in host.rows(info.id, before=host.visible_until(info)):
        response = row if isinstance(row, Response) else None
        if row.counted_as is None or isinstance(row, Compaction) or (response and not response.complete):
            continue
        number = step + bool(response)
        passage = row.passage(refs.name(row.counted_as, row.seq), number)
        if passage is None:
            continue
        entry = passage.entry(estimate)
        if entry.kind is Kind.OWN:
            summaries.append(entry.tokens)
            continue
        if number > step:
            tick()
        step = number
        inherited = step if info.fork_of and row.seq <= forked_at else inherited
        events.append(Event(entry, row.time, response.usage, response.cost) if response else Event(entry, row.time))
    return Recording(tuple(events), _scale(events), round(fmean(summaries or [USUAL_SUMMARY_TOKENS])), inherited)


def _scale(events: list[Event]) -> Scale:
    """Matches the estimate to the provider's counts, by how much each request grew over the one before."""
    sizes = (sum(part.tokens for part in event.entry.parts) for event in events)
    counted = [
        (event.usage.prompt, before)
        for event, before in zip(events, accumulate(sizes, initial=0), strict=False)
        if event.usage.prompt
    ]
    if not counted:
        return Scale(USUAL_PREAMBLE)
    growth = [
        Reading("", 0, reported - earlier, before - earlier_before)
        for (earlier, earlier_before), (reported, before) in pairwise(counted)
    ]
    scale = Scale.calibrated(0, _median([reading for reading in growth if reading.credible]), "", "")
    opening, before = counted[0]
    preamble = round(opening / scale.ratio) - before
    return replace(scale, preamble=preamble if preamble > 0 else USUAL_PREAMBLE, unexplained=0)


def _median(readings: list[Reading]) -> Reading | None:
    """Of the ratios, weighted by size. A mean would be thrown by the requests that follow a prune or a summary."""
    ordered = sorted(readings, key=lambda reading: reading.reported / reading.estimate)
    half = sum(reading.estimate for reading in ordered) / 2
    totals = accumulate(reading.estimate for reading in ordered)
    return next((reading for reading, total in zip(ordered, totals, strict=True) if total >= half), None)
