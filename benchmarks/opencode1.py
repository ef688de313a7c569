"""What Foldline adds to a step on OpenCode 1.x, beside the DCP plugin and beside no plugin."""

import argparse
import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from statistics import median

from benchmarks.report import Figure, number, report
from benchmarks.rig import OUTPUT_CHARS, PATIENCE, ROOMY, exit_with, npm_install, seen
from benchmarks.steps import SMALL, gaps, warm_up
from foldline.core.errors import FoldlineError
from tests.harness.history import History
from tests.harness.opencode import throwaway
from tests.harness.opencode2 import OpenCode
from tests.harness.session import Session

VERSION = "1.19.5"
DCP, DCP_VERSION = "@tarquinen/opencode-dcp", "3.1.14"
ROUNDS = 8


@contextmanager
def started(plugin: str) -> Iterator[OpenCode]:
    config = {"compaction": {"auto": False}}
    options = {"models": (ROOMY,), "config": config, "keep_bodies": False, "start": False}
    with throwaway(version=VERSION, bridge=plugin == "Foldline", **options) as opencode:
        if plugin == "DCP":
            entry = npm_install(f"{DCP}@{DCP_VERSION}", "@opencode-ai/plugin@1.19.6") / DCP / "dist" / "index.js"
            opencode.home.bridge_file.with_stem("dcp").write_text(f"export {{ default }} from {json.dumps(str(entry))}")
            (opencode.home.config_dir / "dcp.jsonc").write_text('{"autoUpdate": false}')
        opencode.timeout = PATIENCE
        opencode.start()
        warm_up(opencode)
        if plugin != "none" and "compress" not in seen(opencode.session(), lambda request: request.tools):
            raise FoldlineError(f"{plugin} did not load.")
        yield opencode


def added(name: str, sessions: dict[str, Session], steps: int) -> Iterator[Figure]:
    rounds = [[gaps(session, steps) for session in sessions.values()] for _ in range(ROUNDS)]
    gap = dict(zip(sessions, (median(chain(*side)) for side in zip(*rounds, strict=True)), strict=True))
    detail = ", ".join(f"{plugin} {number(milliseconds)} ms" for plugin, milliseconds in gap.items())
    yield Figure(f"Foldline adds to a step, {name}", gap["Foldline"] - gap["none"], " ms", detail=detail)
    if "DCP" in gap:
        share = (gap["Foldline"] - gap["none"]) / (gap["DCP"] - gap["none"])
        yield Figure("The same, as a share of what DCP adds", share, "×", 0.25)


def adoption(managed: OpenCode, plain: OpenCode) -> Figure:
    def wait(opencode: OpenCode) -> float:
        session = opencode.import_history(History(8_000, OUTPUT_CHARS))
        began = time.perf_counter()
        return (session.next_request().arrived - began) * 1000

    ours, theirs = map(median, zip(*((wait(managed), wait(plain)) for _ in range(3)), strict=True))
    detail = f"{number(ours)} ms from prompt to request, against {number(theirs)} ms without Foldline"
    return Figure("First request to 8,000 steps, on top of OpenCode", ours - theirs, " ms", 2000, detail=detail)


def figures(long_dcp: bool) -> Iterator[Figure]:
    with ExitStack() as running:
        processes = {plugin: running.enter_context(started(plugin)) for plugin in ("none", "Foldline", "DCP")}
        yield from added("in a new session", {plugin: each.session() for plugin, each in processes.items()}, 10)
        long = {
            plugin: each.import_history(History(2_000, SMALL)).work(2, SMALL)
            for plugin, each in processes.items()
            if long_dcp or plugin != "DCP"
        }
        yield from added("at 2,000 steps", long, 3)
        yield adoption(processes["Foldline"], processes["none"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--long-dcp", action="store_true", help="also run DCP at 2,000 steps, which takes minutes")
    return 0 if report(f"OpenCode {VERSION}", figures(parser.parse_args().long_dcp)) else 1


if __name__ == "__main__":
    exit_with(main)
