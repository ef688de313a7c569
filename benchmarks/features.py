"""Times every other feature through the CLI, the slash command and the tools, at 800 and at 8,000 steps."""

import argparse
import shlex
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import product
from statistics import median

from benchmarks.report import Figure, number, report, table
from benchmarks.rig import OUTPUT_CHARS, ROOMY, exit_with, milliseconds, recall
from foldline.core.errors import FoldlineError
from foldline.demo.project import marker
from tests.harness.history import History
from tests.harness.opencode import throwaway
from tests.harness.session import Session

SIZES = (800, 8_000)
EDITOR = shlex.join([sys.executable, "-S", "-c", "import sys; open(sys.argv[1], 'a').write(' Edited.')"])
QUERIES = {"a rare word": marker(123), "common words": "parser builds a tree of nodes"}
Timing = tuple[str, float]


def cli(session: Session, *words: str, name: str = "") -> Timing:
    elapsed = milliseconds(session.cli, *words)
    session.wait()
    return f"`foldline {name or ' '.join(words)}`", elapsed


def slash(session: Session, text: str) -> Timing:
    return f"`/compress {text}`", milliseconds(session.command, "compress", text)


def tool(session: Session, query: str) -> float:
    """From the model's call to its next request."""
    if query.split()[0] not in (answer := recall(session, query=query)):
        raise FoldlineError(f"The recall tool did not find {query!r}: {answer}")
    return session.gaps[-1] * 1000


def reading(session: Session) -> Iterator[Timing]:
    for words in (("status",), ("context",), ("auto", "status"), ("replay",), ("doctor",)):
        yield cli(session, *words)
    yield "`foldline --version`, for the start-up alone", milliseconds(session.cli, "--version")
    for text in ("context", "stats", "auto status"):
        yield slash(session, text)
    for name, query in QUERIES.items():
        yield f"`foldline recall`, {name}", milliseconds(session.cli, "recall", query)


def changing(session: Session) -> Iterator[Timing]:
    """Ends with one more block than it began with."""
    yield cli(session.work(15, OUTPUT_CHARS), "prune")
    ref = f"s{len(session.script.log)}.1"  # an early output, another one each time
    for action in ("restore", "pin", "unpin"):
        yield cli(session, action, ref, name=action)
    yield cli(session, "auto", "ratio", "80")
    yield slash(session, "auto reset")
    yield cli(session, "fold")
    blocks = len(session.status()["blocks"])
    yield slash(session.work(10, OUTPUT_CHARS), "manage")
    yield slash(session, "squash")
    yield cli(session, "unsquash")  # which fails unless both of those made their blocks
    yield cli(session, "squash", "b0", f"b{blocks}", name="squash")
    cli(session, "unsquash")
    yield cli(session, "edit", "b0", name="edit")
    yield cli(session, "export")
    yield cli(session, "unfold")


def recalling(session: Session) -> Iterator[Timing]:
    for name, query in QUERIES.items():
        yield f"`recall` tool, {name}", tool(session, query)


def measure(runs: int) -> dict[str, dict[int, list[float]]]:
    times: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:
        sessions = {}
        for steps in SIZES:  # a store each, since some commands read all of it
            opencode = stack.enter_context(throwaway(models=[ROOMY], env={"EDITOR": EDITOR}, keep_bodies=False))
            sessions[steps] = opencode.import_history(History(steps, OUTPUT_CHARS)).work(5, OUTPUT_CHARS).fold()
        for _, part, steps in product(range(runs), (changing, reading, recalling), SIZES):
            for name, elapsed in part(sessions[steps]):
                times[name][steps].append(elapsed)
    return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="of each feature (%(default)s)")
    times = measure(parser.parse_args().runs)
    medians = [(name, median(sized[SIZES[0]]), median(sized[SIZES[1]])) for name, sized in times.items()]
    medians.sort(key=lambda row: -row[-1])
    rows = (
        (name, f"{number(usual)} ms", f"{number(large)} ms", f"{large / usual:.1f}×") for name, usual, large in medians
    )
    table("Features, slowest first", ("Feature", *(f"{steps:,} steps" for steps in SIZES), "Growth"), rows)
    detail = "from the model's call to its next request, so with OpenCode's own step"
    recalls = (
        Figure(f"{name}, {SIZES[-1]:,} steps", large, " ms", 200, detail=detail)
        for name, _, large in medians
        if name.startswith("`recall`")
    )
    return 0 if report("Recall", recalls) else 1


if __name__ == "__main__":
    exit_with(main)
