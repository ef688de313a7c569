"""`foldline install`: checks, shows what it will change, asks, and sets up the bridge."""

import argparse
import sys
from collections.abc import Iterable

from foldline.app.directory import working_directory
from foldline.app.setup_dialog import confirm, report
from foldline.core.errors import FoldlineError
from foldline.core.setup import checks, git
from foldline.core.setup.finding import Finding
from foldline.core.setup.install import plan_global, plan_project


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask")
    parser.add_argument("--project", action="store_true", help="only for this directory, in files that git ignores")


def run(args: argparse.Namespace) -> None:
    directory = working_directory()
    found, findings = checks.look_around(directory)
    report(findings)
    findings += _require([*checks.check_opencode(found), checks.check_store()], "Nothing was changed.")
    plan = plan_project(directory, not found.only_1) if args.project else plan_global(not found.only_1)
    _require([checks.check_engine_starts(sys.executable)], "Nothing was changed.")
    findings += report(checks.check_surroundings(directory))
    print()
    if changes := [*plan.files, *plan.config]:
        confirm(changes, args.yes)
        plan.place_bridge()
    else:
        print("Nothing to change: the bridge is already installed.")
    print()
    outcome = "OpenCode's config was not changed; `foldline uninstall` removes the bridge."
    _require(checks.check_bridge_loads(found), outcome)
    plan.switch_off_compaction()

    findings += report([Finding("warn", note) for note in plan.notes] or checks.check_compaction(directory, found))
    if args.project:
        findings += report(
            Finding("warn", f"A rule in .gitignore makes git see {path}.", "Do not commit it.")
            for path in (plan.receipt.bridge, *dict(plan.receipt.edits))
            if git.would_commit(directory, path)
        )
    print("\nFoldline is installed. Run `foldline` beside OpenCode to watch.")
    if not found.only_1:
        print("OpenCode 2 picks it up without a restart.")
    is_new = any(change.path == plan.receipt.bridge for change in plan.files)
    if (is_new or not any(one.major == 1 for one in found.running)) and (1 in found.majors or not found.majors):
        print(checks.RESTART)
    if any(finding.level in ("warn", "fail") for finding in findings):
        print("The lines marked warn or fail still need you. `foldline doctor` checks them again.")


def _require(findings: Iterable[Finding], outcome: str) -> list[Finding]:
    shown = []
    for finding in findings:
        if finding.level == "fail":
            raise FoldlineError(" ".join(filter(None, (finding.text, finding.fix, outcome))))
        shown += report([finding])
    return shown
