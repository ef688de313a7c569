"""The work of a session, as sizes and times, without anything that a context manager added."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from statistics import fmean

from foldline.core.host.opencode2.store import Database, Row, SessionInfo
from foldline.core.host.passages import PREFIXES, passage_of, usage_of
from foldline.core.policy.planner import SUMMARY_TOKENS
from foldline.core.policy.size import USUAL_FIXED, Reading, Scale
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
    summary: int = SUMMARY_TOKENS  # the size of each summary that the replay has to imagine
    inherited: int = 0  # the steps that a fork copied from its parent


def read_recording(database: Database, info: SessionInfo, tick: Tick = lambda: None) -> Recording:
    events: list[Event] = []
    summaries: list[int] = []
    forked_at, step, inherited = database.forked_at(info), 0, 0
    for row in filter(_is_work, database.rows(info.id, before=database.visible_until(info))):
        number = step + (row.type == "assistant")
        passage = passage_of(row, f"{PREFIXES[row.type]}{row.seq}", number)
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
        events.append(Event(entry, row.time, usage_of(row), row.data.get("cost") or 0))
    return Recording(tuple(events), _scale(events), round(fmean(summaries or [SUMMARY_TOKENS])), inherited)


def _is_work(row: Row) -> bool:
    if row.type == "assistant":
        return "completed" in row.data.get("time", {})
    return row.type in PREFIXES and row.type != "compaction" and "foldline" not in row.data.get("metadata", {})


def _scale(events: list[Event]) -> Scale:
    """Matches the estimate to the provider's counts, by how much each request grew over the one before."""
    sizes = (sum(part.tokens for part in event.entry.parts) for event in events)
    counted = [
        (event.usage.prompt, before)
        for event, before in zip(events, accumulate(sizes, initial=0), strict=False)
        if event.usage.prompt
    ]
    if not counted:
        return Scale(USUAL_FIXED)
    growth = [
        Reading("", 0, reported - earlier, before - earlier_before)
        for (earlier, earlier_before), (reported, before) in pairwise(counted)
    ]
    scale = Scale.calibrated(0, _median([reading for reading in growth if reading.credible]), "", "")
    opening, before = counted[0]
    fixed = round(opening / scale.ratio) - before
    return replace(scale, fixed=fixed if fixed > 0 else USUAL_FIXED, unexplained=0)


def _median(readings: list[Reading]) -> Reading | None:
    """Of the ratios, weighted by size. A mean would be thrown by the requests that follow a prune or a summary."""
    ordered = sorted(readings, key=lambda reading: reading.reported / reading.estimate)
    half = sum(reading.estimate for reading in ordered) / 2
    totals = accumulate(reading.estimate for reading in ordered)
    return next((reading for reading, total in zip(ordered, totals, strict=True) if total >= half), None)
