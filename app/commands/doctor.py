"""`foldline doctor`: checks each link, and gives the fix."""

import argparse

from foldline.app.directory import working_directory
from foldline.app.setup_dialog import report
from foldline.core.errors import FoldlineError
from foldline.core.setup import checks
from foldline.core.setup.config_checks import check_native_compaction


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Checks the set-up as it applies to the current directory. Exits with 1 if a check fails."


def run(args: argparse.Namespace) -> None:
    directory = working_directory()
    findings = report([*checks.choose_store(directory), checks.check_opencode()])
    if findings[-1].level != "fail":  # under OpenCode 1.x the other checks would only mislead
        findings += report([checks.check_store()])
        for check in (checks.check_installation, check_native_compaction, checks.check_surroundings):
            findings += report(check(directory))
    if failed := sum(finding.level == "fail" for finding in findings):
        raise FoldlineError(f"{failed} {'check' if failed == 1 else 'checks'} failed. The fixes are above.")
