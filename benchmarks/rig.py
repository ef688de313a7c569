"""What the benchmarks on the real OpenCode share."""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from foldline.core.errors import FoldlineError
from foldline.demo.catalog import Model
from foldline.demo.reply import Reply, call
from foldline.demo.script import DONE
from foldline.demo.server import until
from tests.harness.opencode import OpenCode
from tests.harness.request import Request
from tests.harness.session import Session

TOOLS = Path(__file__).parents[1] / ".tools"  # what the benchmarks download
OUTPUT_CHARS = 2_500  # of a usual step
# It accepts any size, so that OpenCode without Foldline can send a long history too.
ROOMY = Model("mock/1m", context=1_000_000, real_limit=10**9)
PATIENCE = 1_800  # seconds for one turn, which here can be long
FLAT = 1.1  # the most that late memory may be, as a multiple of early memory


def exit_with(main: Callable[[], int]) -> None:
    try:
        sys.exit(main())
    except FoldlineError as error:
        sys.exit(f"bench: {error}")


def npm_install(package: str, *peers: str) -> Path:
    """Gives the `node_modules` that has them, installing on first use."""
    folder = TOOLS / package.rpartition("/")[2].replace("@", "-")
    if not (folder / "node_modules").exists():
        folder.mkdir(parents=True, exist_ok=True)
        options = ["--prefix", str(folder), "--no-audit", "--no-fund", "--ignore-scripts", "--legacy-peer-deps"]
        npm = shutil.which("npm") or "npm"
        subprocess.run([npm, "install", *options, package, *peers], stdout=sys.stderr, check=True)
    return folder / "node_modules"


def milliseconds(work: Callable[..., object], *args: object) -> float:
    began = time.perf_counter()
    work(*args)
    return (time.perf_counter() - began) * 1000


def engine_megabytes(opencode: OpenCode) -> float:
    return until(opencode.engines, "the engine")[0].memory_info().rss / 1e6


def seen(session: Session, read: Callable[[Request], Iterable[str]], *steps: Reply) -> list[str]:
    """What `read` finds in the request that follows `steps`. A long run cannot keep the requests themselves."""
    found: list[str] = []

    def last(request: Request) -> Reply:
        found.extend(read(request))
        return Reply(DONE)

    session.queue(*steps, last).prompt("Go on.")
    return found


def recall(session: Session, **arguments: object) -> str:
    """The tool's answer, as the model gets it."""
    return "".join(seen(session, lambda request: request.outputs[-1:], call("recall", **arguments)))
