"""`foldline doctor`: checks each link, and gives the fix."""

import argparse

from foldline.app.directory import working_directory
from foldline.app.setup_dialog import report
from foldline.core.errors import FoldlineError
from foldline.core.setup import checks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Checks the set-up as it applies to the current directory. Exits with 1 if a check fails."


def run(args: argparse.Namespace) -> None:
    directory = working_directory()
    found, findings = checks.look_around(directory)
    findings = report([*findings, *checks.check_opencode(found)])
    if findings[-1].level != "fail":  # under an OpenCode that is too old, the other checks would only mislead
        findings += report([checks.check_store()])
        findings += report(checks.check_installation(directory, found))
        findings += report(checks.check_compaction(directory, found))
        findings += report(checks.check_surroundings(directory))
    if failed := sum(finding.level == "fail" for finding in findings):
        raise FoldlineError(f"{failed} {'check' if failed == 1 else 'checks'} failed. The fixes are above.")
