"""Runs the benchmarks, and prints Markdown. Exits with 1 if one fails or misses a target."""

import argparse
import subprocess
import sys
from pathlib import Path

from benchmarks.report import hardware

NAMES = ("steps", "features", "pane", "cost", "soak", "local")


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description=__doc__,
        epilog="Options after -- go to the benchmark, as in: scripts/bench local -- --help",
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(NAMES)}; default: all")
    parser.add_argument("--traces", type=Path, metavar="FOLDER", help="the recorded sessions that `cost` replays")
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    args, options = parser.parse_intermixed_args(words[:split]), words[split + 1 :]
    if unknown := [name for name in args.names if name not in NAMES]:
        parser.error(f"there is no benchmark {unknown[0]!r}. Choose from {', '.join(NAMES)}")
    if options and len(args.names) != 1:
        parser.error("options after -- need exactly one NAME")
    if "cost" in args.names and not args.traces:
        parser.error("cost needs --traces FOLDER")
    if args.traces and not args.traces.is_dir():
        parser.error(f"{args.traces} is not a folder")
    print(hardware(), flush=True)
    failed = []
    for name in args.names or NAMES:
        if name == "cost" and not args.traces:
            print("\n`cost` was skipped: it needs --traces FOLDER.", flush=True)
            continue
        traces = [str(args.traces)] if name == "cost" else []
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *traces, *options], check=False).returncode:
            failed.append(name)
    if failed:
        print(f"\nFailed, or missed a target: {', '.join(failed)}.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
