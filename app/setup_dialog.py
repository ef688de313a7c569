"""What install, uninstall and doctor print and ask."""

import sys
from collections.abc import Iterable, Sequence

from foldline.core.errors import FoldlineError
from foldline.core.policy.wording import printable
from foldline.core.setup.change import FileChange
from foldline.core.setup.finding import Finding


def report(findings: Iterable[Finding]) -> list[Finding]:
    """Prints each finding as its check ends."""
    shown = []
    for finding in findings:
        _say(f"{finding.level:<5} {finding.text}")
        if finding.fix:
            _say(f"      {finding.fix}")
        shown.append(finding)
    return shown


def confirm(changes: Sequence[FileChange], yes: bool) -> None:
    """Shows the changes, and returns only if the user agrees to them."""
    print("This will change:")
    for change in changes:
        _say(f"  {change.path}")
        _say(f"      {change.what}")
    if yes:
        return
    if not sys.stdin.isatty():
        raise FoldlineError("There is no terminal to ask in, so nothing was changed. Run this again with --yes.")
    print("Go ahead? [y/N] ", end="", flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise FoldlineError("Nothing was changed.")


def _say(line: str) -> None:
    print(printable(line), flush=True)
