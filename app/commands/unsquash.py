"""`foldline unsquash`."""

import argparse

from foldline.app.target import add_change_options, block_id, open_session, run_command
from foldline.core.errors import FoldlineError
from foldline.core.session.merged import squashed_last
from foldline.core.state.commands import Command


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("block", nargs="?", metavar="BLOCK", help="such as b1; default: the one squashed last")
    add_change_options(parser)


def run(args: argparse.Namespace) -> None:
    session = open_session(args)
    if args.block:
        chosen = block_id(session, args.block)
    elif block := squashed_last(session):
        chosen = block.id
    else:
        raise FoldlineError("No block of this session came from a squash.")
    run_command(session, Command(session.id, "unsquash", blocks=(chosen,)), args.dry_run)
