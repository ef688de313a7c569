"""`foldline replay`: what past sessions would have cost under each policy."""

import argparse
import json
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import add

import plotille  # type: ignore[import-untyped]

from foldline.app.target import add_session, open_session, open_store, show
from foldline.core.errors import FoldlineError
from foldline.core.host.api import UnknownFormat
from foldline.core.policy.overrides import Overrides, parse_threshold
from foldline.core.policy.refs import RefKind
from foldline.core.policy.wording import dollars, one_line, plural, tokens
from foldline.core.replay import Outcome
from foldline.core.replay.compare import PASSES, Comparison, compare
from foldline.core.session.reader import SessionReader

CAVEAT = "This is an estimate. It assumes that the agent would have acted the same under each policy."
_SMALLEST_WINDOW = 8_000
_CHART_ROWS = 3
_MARGIN = 14  # left of the chart
_COSTLIEST = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_session(parser)
    parser.add_argument("--all", action="store_true", help="every session; forked history counts once")
    parser.add_argument("--threshold", metavar="TOKENS", help="fold at this size, as in 150k")
    parser.add_argument("--window", metavar="TOKENS", help="as if the model had this window, as in 200k or 1M")
    parser.add_argument("--json", action="store_true", help="for scripts")
    parser.epilog = f"It needs no bridge, calls no model and changes nothing. {CAVEAT}"


def run(args: argparse.Namespace) -> None:
    if args.all and args.session:
        raise FoldlineError("--all replays every session. Leave out either it or --session.")
    policy = Overrides() if args.threshold is None else Overrides(auto=True, threshold=parse_threshold(args.threshold))
    window = None if args.window is None else _parse_window(args.window)
    comparisons = [comparison for comparison in _compare(args, policy, window) if comparison.steps]
    if not comparisons:
        raise FoldlineError("There is no response to replay yet. Send a prompt in OpenCode, or pass another --session.")
    totals = [reduce(add, column) for column in zip(*(one.outcomes for one in comparisons), strict=True)]
    if args.json:
        print(json.dumps(_record(comparisons, totals), indent=2))
        return
    sessions = [_costliest(comparisons)] if len(comparisons) > 1 else []
    sections = (_heading(comparisons), _table(totals), _chart(totals), *sessions, _notes(comparisons))
    show("\n\n".join("\n".join(lines) for lines in sections))


def _parse_window(text: str) -> int:
    mistake = FoldlineError(f"The window is {text[:40]!r}, but must be from 8k to 100M tokens, as in 200k or 1M.")
    try:
        window = parse_threshold(text)
    except FoldlineError as error:
        raise mistake from error
    if window < _SMALLEST_WINDOW:
        raise mistake
    return window


class _Progress:
    """On stderr, and silent for short work. A terminal gets one line that changes; a log gets few."""

    def __init__(self, total: int) -> None:
        self._total, self._done, self._live = total, 0, sys.stderr.isatty()
        self._pause = 0.2 if self._live else 2
        self._next = time.monotonic() + self._pause

    def tick(self) -> None:
        self._done += 1
        if time.monotonic() >= self._next:
            self._next = time.monotonic() + self._pause
            share = min(self._done / max(self._total, 1), 1)
            print(f"Replaying: {share:.0%}", end="\r" if self._live else "\n", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._live:
            print("\x1b[K", end="", file=sys.stderr, flush=True)


def _compare(args: argparse.Namespace, policy: Overrides, window: int | None) -> Iterator[Comparison]:
    chosen = None if args.all else open_session(args)
    host = chosen.host if chosen else open_store(args)
    infos = [chosen.info] if chosen else sorted(host.sessions(), key=lambda info: info.created)
    progress = _Progress(PASSES * sum(host.counts(info.id)[RefKind.STEP] for info in infos))
    for info in infos:
        try:
            session = chosen or SessionReader(host, info.id).read()
            model = replace(session.model, window=window, assumed=False) if window else session.model
            yield compare(host, info, policy.over(session.settings), model, args.all, progress.tick)
        except UnknownFormat as error:
            if chosen:
                raise
            print(one_line(f"foldline: {info.id} is left out. {error}", 400), file=sys.stderr)
    progress.clear()


def _heading(comparisons: Sequence[Comparison]) -> Iterator[str]:
    steps, first = plural(sum(one.steps for one in comparisons), "step"), comparisons[0]
    if len(comparisons) > 1:
        yield f"{plural(len(comparisons), 'session')}, {steps}"
        return
    window = f"{tokens(first.model.window)} window{' (assumed)' * first.model.assumed}"
    folds = f"threshold {tokens(first.settings.threshold)}" if first.settings.auto else "auto off"
    yield f"{one_line(first.info.title)} ({first.info.id})"
    yield f"{steps}, {one_line(first.model.key)}, {window}, {folds}"


def _bill(outcome: Outcome) -> str:
    return dollars(outcome.bill) if outcome.priced else f"{tokens(outcome.bill)} tok"


def _table(totals: Sequence[Outcome]) -> Iterator[str]:
    row, native = "{:8}{:>11}{:>11}{:>11}{:>14}".format, totals[0].bill
    yield row("Policy", "Bill", "Of native", "Summaries", "Peak context")
    for outcome in totals:
        share = f"{outcome.bill / native:.0%}" if native else "-"
        yield row(outcome.policy, _bill(outcome), share, f"{outcome.summaries:,}", tokens(outcome.peak))


def _chart(totals: Sequence[Outcome]) -> Iterator[str]:
    """A strip for each policy, all on one scale, so that it reads without colour."""
    width = max(min(shutil.get_terminal_size().columns, 100) - _MARGIN, 10)
    top, steps, dots = max(outcome.peak for outcome in totals), len(totals[0].sizes), 2 * width
    yield "Context at each step"
    for outcome in totals:
        canvas = plotille.Canvas(width, _CHART_ROWS, xmin=0, xmax=dots, ymin=0, ymax=top)
        for dot in range(dots):
            start = dot * steps // dots
            size = max(outcome.sizes[start : max((dot + 1) * steps // dots, start + 1)])
            canvas.line(dot, 0, dot, size)
        labels = (("", tokens(top)), (outcome.policy, ""), ("", "0"))
        for (name, mark), line in zip(labels, canvas.plot(linesep="\n").splitlines(), strict=True):
            yield f"{name:6}{mark:>6} {'┤' if mark else '│'}{line}"
    yield f"{'':{_MARGIN}}1{steps:>{width - 1},}"


def _costliest(comparisons: Sequence[Comparison]) -> Iterator[str]:
    ranked = sorted(comparisons, key=lambda one: (one.outcomes[0].priced, one.outcomes[0].bill), reverse=True)
    row = "{:32}{:>10}{:>10}{:>10}  {}".format
    yield row("Costliest sessions", *(outcome.policy for outcome in ranked[0].outcomes), "").rstrip()
    for one in ranked[:_COSTLIEST]:
        yield row(one.info.id, *map(_bill, one.outcomes), one_line(one.info.title, 30))


def _notes(comparisons: Sequence[Comparison]) -> Iterator[str]:
    yield CAVEAT
    unpriced = sum(not one.model.tariff.priced for one in comparisons)
    if unpriced == len(comparisons):
        yield "No prices are known, so bills are in tokens: what the same money would buy of uncached input."
    elif unpriced:
        yield f"The total bill leaves out {plural(unpriced, 'session')} with no known prices."
    if assumed := sum(one.model.assumed for one in comparisons):
        yield f"The window is assumed for {plural(assumed, 'session')}. Give it with --window."


def _record(comparisons: Sequence[Comparison], totals: Sequence[Outcome]) -> dict[str, object]:
    sessions = [
        {
            "session": one.info.id,
            "title": one.info.title,
            "model": one.model.key,
            "steps": one.steps,
            "window_tokens": one.model.window,
            "window_assumed": one.model.assumed,
            "threshold": one.settings.threshold,
            "policies": _policies(one.outcomes),
        }
        for one in comparisons
    ]
    steps = sum(one.steps for one in comparisons)
    return {"note": CAVEAT, "steps": steps, "policies": _policies(totals), "sessions": sessions}


def _policies(outcomes: Sequence[Outcome]) -> dict[str, object]:
    return {
        outcome.policy: {
            "bill": round(outcome.bill, 6),
            "unit": "dollars" if outcome.priced else "input tokens",
            "summaries": outcome.summaries,
            "peak_tokens": outcome.peak,
        }
        for outcome in outcomes
    }
