"""`foldline prune`, and `unfold`, which takes no argument either."""

import argparse

from foldline.app.target import add_change_options, open_session, run_command
from foldline.core.state.commands import Command


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_change_options(parser)


def run(args: argparse.Namespace) -> None:
    session = open_session(args)
    newest = tuple(block.id for block in session.context.blocks[-1:])
    run_command(session, Command(session.id, args.command, blocks=newest), args.dry_run)
