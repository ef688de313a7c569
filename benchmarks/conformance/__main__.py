"""Plays each scenario on the real OpenCode, with and without Foldline. Exits with 1 if Foldline does worse in any."""

import argparse
import sys
import time
from fnmatch import fnmatchcase
from pathlib import Path

from benchmarks.conformance import output, plan
from benchmarks.conformance.plan import WIRES
from benchmarks.conformance.runner import compare
from benchmarks.conformance.scenario import Scenario
from benchmarks.conformance.sessions import find_exports
from benchmarks.conformance.wordings import BUILT_IN, read_wordings
from benchmarks.rig import exit_with
from foldline.core.errors import FoldlineError


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench conformance --", description=__doc__)
    add = parser.add_argument
    add("--refusals", type=Path, metavar="FILE", help="JSON lines, each with a `kind` (overflow or other) and a `body`")
    add("--sessions", type=Path, metavar="FOLDER", help="of OpenCode's exports, named *.json or *.json.xz")
    add("--wire", nargs="+", choices=WIRES, default=[*WIRES], metavar="WIRE", help=f"only these: {', '.join(WIRES)}")
    add("--scenario", nargs="+", default=["*"], metavar="GLOB", help="only these, such as 'guard-*'")
    add("--quick", action="store_true", help="the part that the tests run: each wire at least once")
    add("--list", action="store_true", help="name the scenarios and their wires, and play none")
    add("--trace", action="store_true", help="print a line for each request")
    args = parser.parse_args()
    if args.quick and (args.refusals or args.sessions):
        parser.error("--quick takes neither --refusals nor --sessions")
    if args.refusals and not args.refusals.is_file():
        parser.error(f"{args.refusals} is not a file")
    return args


def _chosen(args: argparse.Namespace) -> list[Scenario]:
    wordings = read_wordings(args.refusals) if args.refusals else BUILT_IN
    exports = find_exports(args.sessions) if args.sessions else []
    planned = plan.quick() if args.quick else plan.everything(wordings, exports, args.wire)
    on_wires = [scenario for scenario in planned if scenario.wire in args.wire]
    for glob in args.scenario:
        if not any(fnmatchcase(scenario.name, glob) for scenario in on_wires):
            raise FoldlineError(f"No scenario on the chosen wires matches {glob!r}. --list names them.")
    return [scenario for scenario in on_wires if any(fnmatchcase(scenario.name, glob) for glob in args.scenario)]


def main() -> int:
    args = _arguments()
    scenarios = _chosen(args)
    if args.list:
        for name in dict.fromkeys(scenario.name for scenario in scenarios):
            print(f"{name}: {', '.join(scenario.wire for scenario in scenarios if scenario.name == name)}")
        return 0
    began, verdicts = time.monotonic(), []
    for verdict in compare(scenarios, args.trace):
        verdicts.append(verdict)
        if args.trace:
            output.print_trace(verdict)
        elif sys.stderr.isatty():
            print(f"{len(verdicts)} of {len(scenarios)} scenarios", end="\r", file=sys.stderr)
    output.print_tried(verdicts)
    output.print_faults(verdicts)
    output.print_shared(verdicts)
    faulty = sum(bool(verdict.faults) for verdict in verdicts)
    print(f"\nScenarios: {len(verdicts)}, each played twice, in {time.monotonic() - began:.0f} s. Faulty: {faulty}.")
    if not args.refusals:
        print("Only built-in wordings of refusals were tried. For more, give --refusals FILE.")
    if not args.sessions:
        print("Real sessions were skipped: they need --sessions FOLDER.")
    return 1 if faulty else 0


if __name__ == "__main__":
    exit_with(main)
