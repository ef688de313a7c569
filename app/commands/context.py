"""`foldline context`."""

import argparse

from foldline.app.target import add_session, open_session, show
from foldline.core.views.view import items_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--largest", action="store_true", help="largest first, not in order")
    add_session(parser)


def run(args: argparse.Namespace) -> None:
    items = items_of(open_session(args))
    if args.largest:
        items.sort(key=lambda item: -item.tokens)
    rows = (f"{item.ref:<9} {item.tokens:>7,} {item.status:<9} {item.source:<9} {item.label}" for item in items)
    show("\n".join((f"{'REF':<9} {'TOKENS':>7} {'STATUS':<9} {'FROM':<9} WHAT", *rows)))
