"""`foldline squash`."""

import argparse

from foldline.app.commands import fold
from foldline.app.target import open_session, run_command
from foldline.core.policy.squash import squash_range
from foldline.core.state.commands import Command


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("first", metavar="FROM", help="such as b1")
    parser.add_argument("last", metavar="TO", help="such as b2")
    fold.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    session = open_session(args)
    blocks = session.context.blocks
    chosen = tuple(block.id for block in blocks[squash_range(blocks, args.first, args.last)])
    run_command(session, Command(session.id, "squash", " ".join(args.instruction), chosen), args.dry_run)
