"""`foldline completion SHELL`: prints a completion script, generated from the command table."""

import argparse

import shtab

from foldline.app.cli import build_parser


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=shtab.SUPPORTED_SHELLS)
    parser.epilog = "For example: foldline completion bash > ~/.local/share/bash-completion/completions/foldline"


def run(args: argparse.Namespace) -> None:
    print(shtab.complete(build_parser(), args.shell))
