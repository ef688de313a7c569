"""The speed targets, on the real OpenCode: the step gap, Foldline's share of it, commands, status and memory."""

import argparse
import json
import os
import random
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from statistics import median, quantiles
from unittest.mock import patch

from benchmarks.report import Figure, number, report
from benchmarks.rig import (
    FLAT,
    OUTPUT_CHARS,
    PATIENCE,
    ROOMY,
    engine_megabytes,
    exit_with,
    milliseconds,
    npm_install,
)
from foldline.core.errors import FoldlineError
from foldline.core.state import commands
from foldline.demo.catalog import Prices
from tests.harness.history import History
from tests.harness.opencode import OpenCode, throwaway
from tests.harness.session import Session

CCUSAGE = "20.0.24"
CLAUDE = replace(ROOMY, name="anthropic/claude-sonnet-4-5", prices=Prices(write=3.75), api="anthropic")
LONG = History(8_000, OUTPUT_CHARS)
SMALL = 400  # characters of output where only the number of steps matters


@contextmanager
def started(bridge: bool = True, start: bool = True) -> Iterator[OpenCode]:
    config = {"compaction": {"auto": False}}
    with throwaway(models=(ROOMY, CLAUDE), bridge=bridge, config=config, keep_bodies=False, start=start) as opencode:
        opencode.timeout = PATIENCE
        yield opencode


@contextmanager
def stopwatched() -> Iterator[OpenCode]:
    source = Path(__file__).with_name("stopwatch.js").read_text("utf-8")
    with started(start=False) as opencode:
        for name, side in (("a", "before"), ("z", "after")):  # plugins load in the order of their names
            setup = json.dumps({"side": side, "file": str(opencode.home.root / "hooks.json")})
            opencode.home.bridge_file.with_stem(name).write_text(f"const SETUP = {setup}\n{source}", "utf-8")
        opencode.start()
        yield opencode


def hook_times(opencode: OpenCode) -> list[dict[str, float]]:
    """For each step of the last turn, the milliseconds in each of the bridge's hooks."""
    steps: list[dict[str, float]] = json.loads((opencode.home.root / "hooks.json").read_bytes())
    if not steps or not all("context" in step for step in steps):
        raise FoldlineError("The bridge did not run between the two stopwatch plugins, so it cannot be timed.")
    return steps


def warm_up(*processes: OpenCode) -> None:
    for opencode in processes:
        opencode.session().work(30, SMALL)


def gaps(session: Session, steps: int) -> list[float]:
    return [gap * 1000 for gap in session.work(steps, SMALL).gaps[-steps:]]


def folded(opencode: OpenCode, history: History) -> Session:
    session = opencode.import_history(history).work(5, SMALL).fold("history")
    if "history" not in (block["topic"] for block in session.status()["blocks"]):
        raise FoldlineError(f"The session of {history.steps:,} steps was not folded.")
    return session


def step_gap() -> Iterator[Figure]:
    with started() as managed, started(bridge=False) as plain:
        warm_up(managed, plain)
        for steps in (100, 1_000, 8_000, 80_000):
            session, new = folded(managed, History(steps, SMALL)), plain.session()
            rounds = [(gaps(session, 10), gaps(new, 10)) for _ in range(6)]
            ours, theirs = (median(chain(*side)) for side in zip(*rounds, strict=True))
            detail = f"{number(ours)} ms against {number(theirs)} ms in a new session without Foldline"
            yield Figure(f"Step gap after a fold, {steps:,} steps", ours / theirs, "×", 1.5, detail=detail)


def own_share() -> Iterator[Figure]:
    with stopwatched() as opencode:
        warm_up(opencode)
        for api, model in (("OpenAI", ROOMY), ("Anthropic", CLAUDE)):
            session = opencode.import_history(History(1_000, OUTPUT_CHARS), model.name).work(5, SMALL)
            [engine] = opencode.engines()
            before, gap = sum(engine.cpu_times()[:2]), median(gaps(session, 200))
            cpu = (sum(engine.cpu_times()[:2]) - before) * 1000
            steps = hook_times(opencode)
            if session.status()["blocks"]:
                raise FoldlineError("The session was folded, so its steps are not 1,000 unfolded ones.")
            totals = [sum(step.values()) for step in steps]
            hooks = ", ".join(f"{hook} {median(step.get(hook, 0) for step in steps):.2f}" for hook in steps[0])
            hooks += f"; the engine's CPU time {cpu / len(steps):.2f} ms"
            name = f"Foldline's share of a step, 1,000 unfolded steps, {api} API"
            yield Figure(f"{name}: median", median(totals), " ms", 3, detail=f"{hooks}; whole gap {number(gap)} ms")
            yield Figure(f"{name}: p99", quantiles(totals, n=100)[-1], " ms", 10, detail=f"{len(totals)} steps")


def first_request() -> Iterator[Figure]:
    def wait(opencode: OpenCode) -> float:
        session = opencode.import_history(LONG)
        began = time.perf_counter()
        return (session.next_request().arrived - began) * 1000

    with stopwatched() as managed, started(bridge=False) as plain:
        warm_up(managed, plain)
        runs = [(wait(managed), wait(plain), sum(hook_times(managed)[0].values())) for _ in range(3)]
    ours, theirs, hooks = map(median, zip(*runs, strict=True))
    detail = f"{number(ours)} ms from prompt to request, against {number(theirs)} ms without Foldline"
    detail += f"; {number(hooks)} ms in the request's own hooks"
    yield Figure("First request to 8,000 steps, on top of OpenCode", ours - theirs, " ms", 1000, detail=detail)


def others_wait() -> Iterator[Figure]:
    """A command starts the adoption, since for a prompt OpenCode itself would stall while it loads the session."""
    with started() as opencode:
        small, huge = opencode.session().work(5, SMALL), opencode.import_history(History(80_000, SMALL))
        with patch.dict(os.environ, opencode.home.env):
            adoption, times = commands.submit(commands.Command(huge.id, "auto", "status")), []
            while not (commands.look_up(adoption.id) or adoption).finished:
                times.append(milliseconds(round_trip, small, "status"))
            steps = opencode.import_history(History(80_000, SMALL))
            adoption, during = commands.submit(commands.Command(steps.id, "auto", "status")), []
            while not (commands.look_up(adoption.id) or adoption).finished:
                during += gaps(small, 5)
    name = "While the engine adopts 80,000 steps, another session's"
    yield Figure(f"{name} longest step gap", max(during), " ms", 250, detail=f"{len(during)} steps")
    yield Figure(f"{name} slowest command", max(times), " ms", 250, detail=f"{len(times)} commands")


def round_trip(session: Session, words: str = "on") -> None:
    sent = commands.submit(commands.Command(session.id, "auto", words))
    while not (current := commands.look_up(sent.id) or sent).finished and time.time() < sent.time + 10:
        time.sleep(0.001)
    if current.stage != "done":
        raise FoldlineError(f"The engine left the command {current.stage}. {current.message}")


def command() -> Iterator[Figure]:
    with started() as opencode:
        session, times = folded(opencode, LONG), []
        with patch.dict(os.environ, opencode.home.env):
            for _ in range(40):
                time.sleep(random.uniform(0.03, 0.08))  # out of step with the engine's watch
                times.append(milliseconds(round_trip, session))
    detail = f"the slowest of {len(times)}, at 8,000 steps; median {number(median(times))} ms"
    yield Figure("A command, from submit to the engine's answer", max(times), " ms", 100, detail=detail)


def status() -> Iterator[Figure]:
    ccusage = [
        str(npm_install(f"ccusage@{CCUSAGE}") / ".bin" / "ccusage"),
        "opencode",
        "session",
        "--json",
        "--offline",
    ]

    def rival(session: Session) -> None:
        printed = subprocess.run(ccusage, env=session.server.home.env, capture_output=True, text=True, check=True)
        if session.id not in printed.stdout:
            raise FoldlineError(f"ccusage did not report the session: {printed.stdout[:200]}")

    for kind, bridge in (("folded", True), ("never managed", False)):
        with started(bridge) as opencode:
            session = folded(opencode, LONG) if bridge else opencode.import_history(LONG)
            runs = [(milliseconds(session.status), milliseconds(rival, session)) for _ in range(9)]
        ours, theirs = map(median, zip(*runs, strict=True))
        detail = f"{number(ours)} ms against {number(theirs)} ms for ccusage {CCUSAGE}"
        yield Figure(f"`foldline status --json`, 8,000 steps, {kind}", ours / theirs, "×", 1, detail=detail)


def memory() -> Iterator[Figure]:
    rounds, steps = 8, 20
    with started() as opencode:
        # A low threshold, so that every session is pruned and folded again and again.
        opencode.configure({"autoCompression": {"tokenThreshold": 30_000}})
        sessions = [opencode.import_history(History(800, OUTPUT_CHARS)) for _ in range(20)]
        sizes = []
        for _ in range(rounds):
            for session in sessions:
                session.work(steps, OUTPUT_CHARS, text_chars=1_200, wait=False)
            for session in sessions:
                session.wait()
            sizes.append(engine_megabytes(opencode))
        folds = sum(len(session.asks("fold")) for session in sessions)
    detail = f"MB after each {steps * len(sessions)} steps: {', '.join(map(number, sizes))}; {folds} folds"
    yield Figure("Engine memory, 20 busy sessions of 800 steps", max(sizes), " MB", 60, detail=detail)
    yield Figure("Engine memory, late against early", sizes[-1] / sizes[1], "×", FLAT)


PARTS = {part.__name__: part for part in (step_gap, own_share, first_request, others_wait, command, status, memory)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="default: all of them")
    return 0 if report("Speed", chain.from_iterable(PARTS[name]() for name in parser.parse_args().only)) else 1


if __name__ == "__main__":
    exit_with(main)
