"""The `foldline` command. It imports only the subcommand that runs, so that each starts quickly."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Collection, Sequence
from importlib import import_module
from types import ModuleType

from foldline import __version__
from foldline.core.errors import FoldlineError
from foldline.core.policy.wording import printable

COMMANDS = {
    "install": "set up the bridge in OpenCode",
    "uninstall": "undo what install did",
    "doctor": "check the set-up, and say how to fix it",
    "demo": "watch it work on a throwaway OpenCode, with no API key",
    "split": "open the pane beside this one in tmux, Zellij or WezTerm",
    "status": "show how full the context is, and the blocks",
    "fold": "have the agent fold old history now",
    "squash": "have the agent merge a range of blocks",
    "auto": "show or set this session's policy",
    "recall": "search what is hidden from the model",
    "context": "list what the model sees",
    "pin": "keep a message or an output verbatim",
    "unpin": "release a pin",
    "restore": "show the model a pruned output again",
    "prune": "prune stale outputs now",
    "edit": "edit a block's summary in $EDITOR",
    "unsquash": "bring back the blocks that a squash merged",
    "unfold": "bring back the steps of the newest block",
    "export": "write the blocks as Markdown",
    "replay": "estimate what past sessions would have cost under each policy",
    "completion": "print a shell completion script",
}
_TWINS = {"unpin": "pin", "restore": "pin", "unfold": "prune"}


def _module(command: str) -> ModuleType:
    return import_module(f"foldline.app.commands.{_TWINS.get(command, command)}")


def build_parser(load: Collection[str] = COMMANDS) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="foldline",
        description="Keeps a long OpenCode session small, cheap and intact. With no command, opens the pane.",
    )
    parser.add_argument("--version", action="version", version=f"foldline {__version__}")
    parser.add_argument("--session", metavar="ID", help="default: this directory's most recently active session")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        if name in load:
            _module(name).add_arguments(command)
    return parser


def _require_text(args: argparse.Namespace) -> None:
    """A file's name may be any bytes. Every other argument is looked up in OpenCode's store, or sent to a model."""
    for value in vars(args).values():
        for word in value if isinstance(value, list) else [value]:
            if isinstance(word, str) and (readable := word.encode(errors="replace").decode()) != word:
                raise FoldlineError(f"The argument {readable[:40]!r} is not UTF-8. Check your terminal's encoding.")


def main(argv: Sequence[str] | None = None) -> int:
    gc.set_threshold(100_000)  # loading modules and rows makes many objects and next to no garbage
    words = sys.argv[1:] if argv is None else argv
    args = build_parser(load=[word for word in words if word in COMMANDS][:1]).parse_args(words)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        _require_text(args)
        code: int | None = _module(args.command or "pane").run(args)
    except FoldlineError as error:
        print(f"foldline: {printable(str(error))}", file=sys.stderr)
        return 1
    except BrokenPipeError:  # as in `foldline context | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return 130
    return code or 0
