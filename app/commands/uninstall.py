"""`foldline uninstall`: undoes what install did, and keeps the user's edits since."""

import argparse
from contextlib import suppress

from foldline.app.directory import working_directory
from foldline.app.setup_dialog import confirm, report
from foldline.core.errors import FoldlineError
from foldline.core.host.config import auto_compaction_layer
from foldline.core.setup import places
from foldline.core.setup.finding import Finding
from foldline.core.setup.survey import running
from foldline.core.setup.uninstall import plan_uninstall
from foldline.core.state import stores


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask")
    parser.add_argument("--project", action="store_true", help="only undo this project's install")


def run(args: argparse.Namespace) -> None:
    directory = working_directory()
    if not (plan := plan_uninstall(directory, args.project)):
        print(f"Nothing to change: Foldline is not installed {'in this project' if args.project else 'here'}.")
        return
    if plan.changes:
        confirm(plan.changes, args.yes)
    plan.apply()
    with suppress(FoldlineError):  # the version decides which config is read below
        stores.choose(directory)
    if remaining := places.bridges(directory):
        report([Finding("note", f"{remaining[0]} still applies here.", "`foldline uninstall` removes that too.")])
        return
    print("Foldline is uninstalled. Folded sessions carry on from their checkpoints.")
    if any(found.major == 1 for found in running()):
        print("Restart OpenCode 1.x, which keeps a plugin until it ends.")
    if (deciding := auto_compaction_layer(directory)) and not deciding.auto_compaction:
        text = f"{deciding.place('compaction', 'auto')} still turns native auto-compaction off."
        report([Finding("warn", text, 'Remove "auto": false there, or long sessions will outgrow their window.')])
