"""`foldline pin`, and its twins `unpin` and `restore`."""

import argparse

from foldline.app.target import add_change_options, open_session, run_command
from foldline.core.state.commands import Command


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ref", metavar="REF", help="such as u3 or s12.1, from `foldline context` or `foldline recall`")
    add_change_options(parser)


def run(args: argparse.Namespace) -> None:
    session = open_session(args)
    run_command(session, Command(session.id, args.command, ref=args.ref.strip().lower()), args.dry_run)
