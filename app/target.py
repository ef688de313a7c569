"""The session that a command line means, and the round trip of a command to its engine."""

import argparse
import sys
from pathlib import Path

from foldline.app.directory import project_directory
from foldline.core.edits.proposals import propose
from foldline.core.errors import FoldlineError
from foldline.core.host.api import Host
from foldline.core.host.connect import open_host
from foldline.core.policy.squash import position
from foldline.core.policy.wording import printable
from foldline.core.session.reader import SessionReader
from foldline.core.session.session import Session
from foldline.core.state import commands, migration, stores
from foldline.core.state.commands import Command


def add_session(parser: argparse.ArgumentParser) -> None:
    # Suppressed, so that it does not overwrite a --session given before the subcommand.
    parser.add_argument(
        "--session", metavar="ID", default=argparse.SUPPRESS, help="default: this directory's active one"
    )


def add_change_options(parser: argparse.ArgumentParser) -> None:
    add_session(parser)
    parser.add_argument("--dry-run", action="store_true", help="say what it would add and cost, and stop")


def open_store(args: argparse.Namespace) -> Host:
    stores.choose(Path.home() if args.session else project_directory(), args.session)
    migration.adopt()
    return open_host()


def open_session(args: argparse.Namespace) -> Session:
    host = open_store(args)
    info = host.session(args.session) if args.session else host.active_session(project_directory())
    if info is None:
        raise FoldlineError(f"OpenCode has no session in {project_directory()}. Start one there, or pass --session ID.")
    session = SessionReader(host, info.id).read()
    session.history.leave_bookmark()
    return session


def block_id(session: Session, name: str) -> str:
    blocks = session.context.blocks
    return blocks[position(blocks, name)].id


def show(text: str) -> None:
    """Escape codes in stored text never reach a terminal; a file or pipe gets the text exactly."""
    print(printable(text) if sys.stdout.isatty() else text, flush=True)


def run_command(session: Session, command: Command, dry_run: bool = False) -> None:
    proposal = propose(session, command)
    if command.action != "auto":
        show(printable(f"{proposal.what} {proposal.effect}"))
    if dry_run:
        return
    if command.needs_model and session.info.busy:
        show("It comes when the agent's current step ends.")
    directory = session.info.directory
    result = commands.wait(commands.submit(command, directory), directory)
    if result.stage == "failed":
        raise FoldlineError(result.message)
    show(printable(result.message) if result.finished else "Queued: it applies before the session's next request.")
