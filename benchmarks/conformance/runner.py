"""Plays scenarios in batches. A batch shares two OpenCodes, one with Foldline and one without, and their restarts."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from lzma import LZMAError
from subprocess import SubprocessError

from benchmarks.conformance.run import Outcome, Run
from benchmarks.conformance.scenario import Scenario
from benchmarks.conformance.trace import trace
from benchmarks.conformance.verdict import Verdict
from foldline.core.errors import FoldlineError
from foldline.demo.catalog import Model
from tests.harness.opencode import throwaway
from tests.harness.wires import aliased, wire

_BATCH = 60  # bounds the memory that the requests take
_AT_ONCE = 4  # sessions in each OpenCode, so that one's pauses are another's time to work
_LAST_WAKES = 0.5  # seconds
_LOCAL = "handing-off"
# What breaks off one scenario and not the run: a command fails, a wait ends, or an export is spoilt.
_BREAKS = (FoldlineError, OSError, SubprocessError, LookupError, ValueError, LZMAError)


def compare(scenarios: Sequence[Scenario], traced: bool = False) -> Iterator[Verdict]:
    for start in range(0, len(scenarios), _BATCH):
        batch = scenarios[start : start + _BATCH]
        with ThreadPoolExecutor() as sides:
            plain, managed = sides.map(partial(_play_side, batch, traced), (False, True))
        yield from map(Verdict, batch, plain, managed)


def _play_side(batch: Sequence[Scenario], traced: bool, managed: bool) -> list[Outcome]:
    models = [_model(scenario, number) for number, scenario in enumerate(batch)]
    others = [scenario.other for scenario in batch if scenario.other]
    with throwaway(models=[*models, *others], bridge=managed) as opencode, ThreadPoolExecutor(_AT_ONCE) as pool:
        opencode.home.configure({"localModels": {"models": [f"*-{_LOCAL}"]}})
        runs = []
        for scenario, model in zip(batch, models, strict=True):
            project = opencode.home.project() if scenario.own_project else opencode.project
            runs.append(Run(opencode, project, model, scenario.other, managed))
        playing = list(map(_stages, batch, runs))
        while playing := [stages for stages in pool.map(_advance, playing) if stages]:
            opencode.restart()
        time.sleep(_LAST_WAKES)
        for run in runs if traced else ():
            run.outcome.trace = list(trace(run.turns))
        return [run.judge() for run in runs]


def _model(scenario: Scenario, number: int) -> Model:
    model = wire(scenario.wire, scenario.window)
    if scenario.own_model:
        model = aliased(model, f"own{number}")
    return aliased(model, _LOCAL) if scenario.local else model


def _stages(scenario: Scenario, run: Run) -> Iterator[None]:
    try:
        yield from scenario.play(run) or ()
    except _BREAKS as error:
        run.outcome.broke = f"{type(error).__name__}: {error}"
        with suppress(*_BREAKS):
            run.session.interrupt()


def _advance(stages: Iterator[None]) -> Iterator[None] | None:
    """Plays up to the next restart. Returns the rest, if there is any."""
    for _ in stages:
        return stages
    return None
