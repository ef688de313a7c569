"""`foldline fold`."""

import argparse

from foldline.app.target import add_change_options, open_session, run_command
from foldline.core.state.commands import Command


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("instruction", nargs="*", metavar="INSTRUCTION", help="what the summary should take care of")
    add_change_options(parser)


def run(args: argparse.Namespace) -> None:
    session = open_session(args)
    run_command(session, Command(session.id, "fold", " ".join(args.instruction)), args.dry_run)
