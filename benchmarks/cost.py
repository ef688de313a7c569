"""Replays a folder of traces, and prints each cost target beside its figure."""

import argparse
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from benchmarks.report import Figure, report
from foldline.core.policy import fold
from foldline.core.policy.context import Context
from foldline.core.policy.model import HOUR, MINUTE, Model, Tariff
from foldline.core.policy.prune import rewritten
from foldline.core.policy.settings import Settings
from foldline.core.policy.size import Scale
from foldline.core.policy.transcript import STUB_TOKENS, Change, Entry, Kind, Output
from foldline.core.policy.wording import tokens
from foldline.core.replay.playback import Outcome, Playback
from foldline.core.replay.policies import managed, native
from foldline.core.replay.recording import Event, Recording

Trace = list[dict[str, Any]]
CHARS_PER_TOKEN = 3
SYSTEM_TOKENS = 12_000
ANTHROPIC = Tariff(input=1, output=5, read=0.1, write=1.25, lifetime=5 * MINUTE, anchored=True)
TARIFFS = {
    "Anthropic": ANTHROPIC,
    "Anthropic, 0.025x reads": replace(ANTHROPIC, read=0.025),
    "OpenAI": replace(ANTHROPIC, lifetime=30 * MINUTE, anchored=False),
}
WINDOWS = (128_000, 200_000, 1_000_000)


def read_traces(folder: Path) -> list[Trace]:
    files = (path.read_text("utf-8").splitlines()[1:] for path in sorted(folder.glob("*.jsonl")))
    return [[event for event in map(json.loads, lines) if event["kind"] in ("user", "step")] for lines in files]


def marathon(traces: Iterable[Trace]) -> Trace:
    joined: Trace = []
    for trace in traces:
        start = joined[-1]["t"] + MINUTE if joined else 0
        joined += ({**event, "t": start + event["t"]} for event in trace)
    return joined


def recording(trace: Trace, size: float = 1, pace: float = 1) -> Recording:
    """`size` stretches every output, and `pace` every pause."""
    events, step = [], 0
    for index, event in enumerate(trace):
        if event["kind"] == "user":
            entry = Entry(f"u{index}", Kind.USER, step, event["chars"] // CHARS_PER_TOKEN, id=str(index))
        else:
            step += 1
            chars = event["text_chars"] + event["reasoning_chars"] + sum(call["input_chars"] for call in event["calls"])
            outputs = tuple(_outputs(step, event["calls"], size))
            entry = Entry(f"s{step}", Kind.STEP, step, chars // CHARS_PER_TOKEN, outputs=outputs, id=str(index))
        events.append(Event(entry, event["t"] * pace))
    return Recording(tuple(events), Scale(SYSTEM_TOKENS))


def _outputs(step: int, calls: Trace, size: float) -> Iterator[Output]:
    for number, call in enumerate(calls, 1):
        length = max(int(call["output_chars"] * size / CHARS_PER_TOKEN), 1)
        yield Output(f"s{step}.{number}", call["tool"], length, tiny=length <= STUB_TOKENS)


def reference(playback: Playback) -> None:
    """Prunes when the rent reaches two thirds of the rewrite, or after an hour's pause. Folds at the threshold."""
    context, tariff, settings = playback.context, playback.model.tariff, playback.settings
    rewrite = rewritten(context, tariff) * (tariff.input - tariff.read)
    if context.stale.tokens and (playback.idle > HOUR or context.stale.rent * tariff.read >= 2 / 3 * rewrite):
        context = playback.context = context.pruned(context.stale.through)
    due = playback.scale.size(context) >= min(settings.ratio * playback.model.window, settings.threshold)
    if due and (span := fold.span(context, settings.protected_turns)):
        playback.commit(Change.FOLD, playback.summarize(Change.FOLD, span.tokens), last_step=span.last_step)


def best_schedule(work: Recording, tariff: Tariff) -> set[int]:
    """The requests to prune at, knowing the future, where no fold is needed: a shortest path over the prunes."""
    context, requests = Context(), []
    for event in work.events:
        if event.entry.kind is Kind.STEP:
            requests.append((event.time, context.tokens, context.stale.tokens, context.stale.through))
        context.append(event.entry)
    savings = [
        (context.saving(context.entries[at]), context.offsets[at] + context.entries[at].tokens) for at in context.steps
    ]
    # For each request that could be the latest to have pruned: the cheapest way to get here.
    paths: dict[int, tuple[float, tuple[int, ...]]] = {0: (0, ())}
    for now in range(1, len(requests)):
        (before, sent, _, _), (time, size, stale, _) = requests[now - 1], requests[now]
        warm, options = time - before <= tariff.lifetime, []
        for last, (bill, prunes) in paths.items():
            _, _, freed, through = requests[last]
            if stale > freed:
                first = next(offset for saving, offset in savings[through:] if saving) - freed
                cached = first if warm and tariff.anchored else 0
                options.append((bill + (size - stale) * tariff.write - tariff.rewrite_cost(cached), (*prunes, now)))
            cached = sent - freed if warm else 0
            paths[last] = bill + (size - freed) * tariff.write - tariff.rewrite_cost(cached), prunes
        if options:
            paths[now] = min(options)
    return set(min(paths.values())[1])


def play(policy: str, work: Recording, model: Model) -> Outcome:
    playback = Playback(work, model, Settings(profile="lean" if policy == "lean" else "exact"))
    if policy != "hindsight":
        return playback.play(policy, {"native": native, "reference": reference}.get(policy, managed))
    schedule = best_schedule(work, model.tariff)

    def scheduled(playback: Playback) -> None:
        if playback.step in schedule:
            playback.context = playback.context.pruned(playback.context.stale.through)

    return playback.play(policy, scheduled)


def total(policy: str, works: Sequence[Recording], prices: str, window: int) -> tuple[float, int]:
    """The input bill with the summaries' own cost, and the number of folds."""
    played = [play(policy, work, Model(prices, window, 32_000, TARIFFS[prices])) for work in works]
    return sum(outcome.bill - outcome.answers for outcome in played), sum(outcome.folds for outcome in played)


def shares(works: Sequence[Recording]) -> Iterator[Figure]:
    for prices in TARIFFS:
        for window in WINDOWS:
            (bill, summaries), (ruled, ruled_folds), (exact, folds) = (
                total(policy, works, prices, window) for policy in ("native", "reference", "exact")
            )
            row = f"{prices}, {tokens(window)}"
            detail = f"of native: reference {ruled / bill:.3f}, exact {exact / bill:.3f}"
            detail += f"; summaries: {summaries}, {ruled_folds}, {folds}"
            yield Figure(f"{row}: exact / reference", exact / ruled, "×", 1, detail=detail)
            if window == 200_000 and summaries:
                yield Figure(f"{row}: summaries, exact / native", folds / summaries, "×", 1 / 4)
            if window == WINDOWS[-1]:
                best, _ = total("hindsight", works, prices, window)
                target = 1.05 if prices == "OpenAI" else 1.03
                yield Figure(
                    f"{row}: exact / hindsight", exact / best, "×", target, detail=f"of native: {best / bill:.3f}"
                )


def lean_shares(work: Recording) -> Iterator[Figure]:
    for prices in TARIFFS:
        (ruled, ruled_folds), (lean, folds) = (
            total(policy, [work], prices, WINDOWS[-1]) for policy in ("reference", "lean")
        )
        yield Figure(f"{prices}, marathon: lean / reference", lean / ruled, "×", 0.45 if prices == "Anthropic" else 0.5)
        yield Figure(f"{prices}, marathon: lean's folds", folds, at_most=15, detail=f"reference: {ruled_folds}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", type=Path, help="a folder of .jsonl traces")
    parser.add_argument("--variants", action="store_true", help="also halves of the traces, and distorted ones")
    args = parser.parse_args()
    if not (traces := read_traces(args.traces)):
        parser.error(f"{args.traces} holds no .jsonl traces")
    met = report("All traces", chain(shares([*map(recording, traces)]), lean_shares(recording(marathon(traces)))))
    if args.variants:
        report("Odd traces", shares([*map(recording, traces[::2])]))
        report("Even traces", shares([*map(recording, traces[1::2])]))
        report("Outputs 1.5x, pauses 0.5x", shares([recording(trace, 1.5, 0.5) for trace in traces]))
        report("Outputs 0.5x, pauses 2x", shares([recording(trace, 0.5, 2) for trace in traces]))
        report("Marathon in reverse order", lean_shares(recording(marathon(reversed(traces)))))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
