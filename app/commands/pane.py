"""`foldline` with no command: the pane."""

import argparse
import sys

from foldline.app.directory import project_directory
from foldline.core.errors import FoldlineError


def run(args: argparse.Namespace) -> int | None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise FoldlineError("The pane needs a terminal. In a script, use `foldline status`.")
    import gc

    # Start-up makes much that lives for good and next to no garbage, so collecting it only delays first paint.
    gc.disable()
    from foldline.app.pane.app import Pane
    from foldline.app.pane.reader import Reader

    pane = Pane(Reader(project_directory()), args.session)
    gc.freeze()
    gc.enable()
    pane.run()
    return pane.return_code
