"""Runs the benchmarks, and prints Markdown. Exits with 1 if one fails or misses a target."""

import argparse
import subprocess
import sys
from pathlib import Path

from benchmarks.report import hardware

NAMES = ("steps", "features", "pane", "cost", "soak", "local", "sizes", "opencode1", "conformance")


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description=__doc__,
        epilog="Options after -- go to the benchmark, as in: scripts/bench local -- --help",
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(NAMES)}; default: all")
    parser.add_argument("--traces", type=Path, metavar="FOLDER", help="the recorded sessions that `cost` replays")
    parser.add_argument("--sessions", type=Path, metavar="FOLDER", help="exported sessions for `conformance`")
    parser.add_argument("--refusals", type=Path, metavar="FILE", help="providers' error bodies for `conformance`")
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    args, options = parser.parse_intermixed_args(words[:split]), words[split + 1 :]
    if unknown := [name for name in args.names if name not in NAMES]:
        parser.error(f"there is no benchmark {unknown[0]!r}. Choose from {', '.join(NAMES)}")
    if options and len(args.names) != 1:
        parser.error("options after -- need exactly one NAME")
    if "cost" in args.names and not args.traces:
        parser.error("cost needs --traces FOLDER")
    for folder in (args.traces, args.sessions):
        if folder and not folder.is_dir():
            parser.error(f"{folder} is not a folder")
    if args.refusals and not args.refusals.is_file():
        parser.error(f"{args.refusals} is not a file")
    inputs = {
        "cost": [str(args.traces)],
        "conformance": [f"--{name}={path}" for name in ("sessions", "refusals") if (path := getattr(args, name))],
    }
    print(hardware(), flush=True)
    failed = []
    for name in args.names or NAMES:
        if name == "cost" and not args.traces:
            print("\n`cost` was skipped: it needs --traces FOLDER.", flush=True)
            continue
        command = [sys.executable, "-m", f"benchmarks.{name}", *inputs.get(name, ()), *options]
        if subprocess.run(command, check=False).returncode:
            failed.append(name)
    if failed:
        print(f"\nFailed, or missed a target: {', '.join(failed)}.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
