"""`foldline recall`."""

import argparse

from foldline.app.target import add_session, open_session, show
from foldline.core.errors import FoldlineError
from foldline.core.search import recall


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("query", nargs="+", metavar="QUERY", help="a few words, or a ref such as s12.1")
    parser.add_argument("--offset", type=int, metavar="N", help="show the best match from this character on")
    add_session(parser)


def run(args: argparse.Namespace) -> None:
    matches = recall.search(open_session(args), " ".join(args.query))
    if not matches:
        raise FoldlineError(recall.NO_MATCH)
    show(recall.excerpts(matches, args.offset))
