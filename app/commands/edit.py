"""`foldline edit`."""

import argparse

from foldline.app.editor import edit_text, kept_if_refused
from foldline.app.target import add_change_options, open_session, run_command, show
from foldline.core.policy.squash import position
from foldline.core.session.reader import SessionReader
from foldline.core.state.commands import Command


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("block", metavar="BLOCK", help="such as b1")
    add_change_options(parser)


def run(args: argparse.Namespace) -> None:
    session = open_session(args)
    block = session.context.blocks[position(session.context.blocks, args.block)]
    summary = edit_text(block.summary).strip()
    if summary == block.summary.strip():
        show("The summary is unchanged.")
        return
    with kept_if_refused(summary):
        session = SessionReader(session.host, session.id).read()
        run_command(session, Command(session.id, "edit", summary, (block.id,)), args.dry_run)
