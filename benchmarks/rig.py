"""What the benchmarks on the real OpenCode share."""

import time
from collections.abc import Callable
from pathlib import Path

from foldline.demo.catalog import Model
from foldline.demo.server import Server, until

TOOLS = Path(__file__).parents[1] / ".tools"  # what the benchmarks download
OUTPUT_CHARS = 2_500  # of a usual step
# It accepts any size, so that OpenCode without Foldline can send a long history too.
ROOMY = Model("mock/1m", context=1_000_000, real_limit=10**9)
FLAT = 1.1  # the most that late memory may be, as a multiple of early memory


def milliseconds(work: Callable[..., object], *args: object) -> float:
    began = time.perf_counter()
    work(*args)
    return (time.perf_counter() - began) * 1000


def engine_megabytes(opencode: Server) -> float:
    return until(opencode.engines, "the engine")[0].memory_info().rss / 1e6
