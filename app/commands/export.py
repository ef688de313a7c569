"""`foldline export`."""

import argparse
import re
import time
from pathlib import Path

from foldline.app.target import add_session, open_session
from foldline.core.errors import FoldlineError
from foldline.core.policy.fold import steps_of
from foldline.core.policy.wording import one_line, printable, tokens
from foldline.core.views.view import View, view_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", type=Path, metavar="FILE", help="a new file; default: standard output")
    add_session(parser)


def run(args: argparse.Namespace) -> None:
    view = view_of(open_session(args))
    if not view.blocks:
        raise FoldlineError("This session has no blocks yet. `foldline fold` makes one.")
    if args.file is None:
        print(_markdown(view), end="")
        return
    try:
        with args.file.open("x", encoding="utf-8") as file:
            file.write(_markdown(view))
    except OSError as error:
        raise FoldlineError(f"Cannot write {args.file}: {error.strerror}.") from error


def _literal(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>#|&~])", r"\\\1", one_line(text, 200))


def _markdown(view: View) -> str:
    sections = [f"# {_literal(view.info.title)}"]
    for shown in view.blocks:
        block = shown.block
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(block.time))
        facts = f"*{when} · {steps_of(block)} · {tokens(block.tokens_before)} → {tokens(shown.tokens)} tokens*"
        sections += (f"## {shown.label}: {_literal(block.topic)}", facts, printable(block.summary))
    return "\n\n".join(sections) + "\n"
