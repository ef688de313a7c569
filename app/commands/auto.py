"""`foldline auto`."""

import argparse

from foldline.app.target import add_session, open_session, run_command, show
from foldline.core.policy.describe import describe_policy
from foldline.core.policy.overrides import USAGE
from foldline.core.state.commands import Command
from foldline.core.views.view import view_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("words", nargs="*", metavar="WORD", help=USAGE)
    add_session(parser)


def run(args: argparse.Namespace) -> None:
    session = open_session(args)
    if args.words in ([], ["status"]):
        show(describe_policy(view_of(session).settings, session.model))
    else:
        run_command(session, Command(session.id, "auto", " ".join(args.words)))
