"""`foldline unsquash`."""

import argparse

from foldline.app.target import add_change_options, block_id, open_session, run_command
from foldline.core.errors import FoldlineError
from foldline.core.host.checkpoint import checkpoint_in, compactions
from foldline.core.policy.transcript import Block
from foldline.core.session.session import Session
from foldline.core.state.commands import Command


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("block", nargs="?", metavar="BLOCK", help="such as b1; default: the one squashed last")
    add_change_options(parser)


def run(args: argparse.Namespace) -> None:
    session = open_session(args)
    squashed = [block for block in session.context.blocks if block.merged]
    if not args.block and not squashed:
        raise FoldlineError("No block of this session came from a squash.")
    chosen = block_id(session, args.block) if args.block else _squashed_last(session, squashed).id
    run_command(session, Command(session.id, "unsquash", blocks=(chosen,)), args.dry_run)


def _squashed_last(session: Session, squashed: list[Block]) -> Block:
    """By the order of the checkpoints, since the clock may have stepped."""
    rows = compactions(session.database, session.id, session.history.until) if len(squashed) > 1 else ()
    for checkpoint in filter(None, map(checkpoint_in, rows)):
        older = {block.merged for block in checkpoint.blocks}
        if newer := [block for block in squashed if block.merged not in older]:
            return newer[-1]
    return squashed[-1]
