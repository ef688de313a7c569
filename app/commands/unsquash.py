"""`foldline unsquash`."""

import argparse

from foldline.app.target import add_change_options, block_id, open_session, run_command
from foldline.core.errors import FoldlineError
from foldline.core.store.commands import Command


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("block", nargs="?", metavar="BLOCK", help="such as b1; default: the one squashed last")
    add_change_options(parser)


def run(args: argparse.Namespace) -> None:
    session = open_session(args)
    squashed = [block for block in session.context.blocks if block.merged]
    if not args.block and not squashed:
        raise FoldlineError("No block of this session came from a squash.")
    chosen = block_id(session, args.block) if args.block else max(squashed, key=lambda block: block.time).id
    run_command(session, Command(session.id, "unsquash", blocks=(chosen,)), args.dry_run)
