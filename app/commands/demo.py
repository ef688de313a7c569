"""`foldline demo`: a session on a throwaway OpenCode, with the pane on it."""

import argparse
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from http.client import HTTPException
from itertools import pairwise, takewhile
from typing import TYPE_CHECKING

from foldline.core.errors import FoldlineError
from foldline.core.policy.wording import dollars, plural, tokens

if TYPE_CHECKING:
    from foldline.demo.show import Show

_ENDINGS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_OF_THE_TERMINAL = ("NO_COLOR", "VISUAL", "EDITOR", "TERMINFO", "TERMINFO_DIRS", "TERM_PROGRAM", "LC_CTYPE")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(args: argparse.Namespace) -> int | None:
    from foldline.demo.show import PACE, staged

    for ending in _ENDINGS:
        signal.signal(ending, _leave)
    watched = sys.stdin.isatty() and sys.stdout.isatty()
    print("Starting OpenCode in a throwaway home, with a scripted model…", flush=True)
    with staged(PACE if watched else 0) as show:
        try:
            return _watch(show) if watched else _tell(show)
        finally:
            _hold_signals()


def _leave(number: int, _: object) -> None:
    _hold_signals()
    sys.exit(128 + number)


def _hold_signals() -> None:
    """A second Ctrl-C must not cut the clean-up short."""
    for ending in _ENDINGS:
        signal.signal(ending, signal.SIG_IGN)


def _watch(show: "Show") -> int:
    failures: list[Exception] = []

    def play() -> None:
        try:
            show.play()
        except (FoldlineError, OSError, HTTPException) as error:
            failures.append(error)

    threading.Thread(target=play, daemon=True).start()
    env = {**show.opencode.home.env, **{name: os.environ[name] for name in _OF_THE_TERMINAL if name in os.environ}}
    pane = subprocess.Popen(show.opencode.home.command, env=env, cwd=show.project.path)
    try:
        code = pane.wait()
    finally:
        pane.terminate()
        with suppress(subprocess.TimeoutExpired):
            pane.wait(3)
        pane.kill()
    if failures:
        raise FoldlineError(f"The demo's session stopped early: {failures[0]}")
    return code


def _tell(show: "Show") -> int:
    from foldline.demo.story import CHAPTERS

    session, seen = show.session, 0
    for chapter in takewhile(lambda _: not show.squashed, CHAPTERS):
        print(f"\n> {chapter.prompt}", flush=True)
        show.play([chapter])
        requests = session.requests
        for before, request in pairwise(requests[max(seen - 1, 0) :]):
            if before.ask:
                what = f"{before.ask.kind:<7}"
            elif not request.extends(before):
                what = "prune  "
            else:
                continue
            print(f"  {what}{tokens(before.tokens):>4} → {tokens(request.tokens)} tokens")
        seen = len(requests)
    if problems := [*session.errors, *(str(request.refused) for request in session.refused)]:
        raise FoldlineError(f"The demo's session failed: {problems[0]}")
    print(f"\n{plural(seen, 'request')}, none refused, for {dollars(session.bill)} at the scripted prices.\n")
    print(session.cli("status").stdout)
    print("Run this in a terminal to watch it in the pane.")
    return 0
