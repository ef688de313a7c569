"""`foldline split`: opens the pane to the right of the current one."""

import argparse
import os
import shutil
import subprocess
import sys

from foldline.app.directory import working_directory
from foldline.core.errors import FoldlineError

# A new pane gets the multiplexer's environment, so variables with these prefixes are handed over from this shell.
_CARRIED = (
    *("XDG_", "FOLDLINE_", "TIKTOKEN_CACHE_DIR", "NO_COLOR"),
    *("OPENCODE_CONFIG_DIR", "OPENCODE_CONFIG_PROJECT_DISABLE", "OPENCODE_DB", "OPENCODE_DISABLE_"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--session", metavar="ID", default=argparse.SUPPRESS, help="lock the pane to this session")
    parser.add_argument("--width", metavar="COLUMNS", type=int, default=50, help="default 50; Zellij splits in half")


def run(args: argparse.Namespace) -> None:
    if args.width < 1:
        raise FoldlineError(f"--width is {args.width}, but must be a number of columns, such as 50.")
    command = _split_command(_pane_command(args.session), str(args.width))
    try:
        done = subprocess.run(command, capture_output=True, errors="replace")
    except OSError as error:
        raise FoldlineError(f"{command[0]} could not be run ({error.strerror}). Put it on the PATH.") from error
    if done.returncode:
        reason = done.stderr.strip().partition("\n")[0]
        raise FoldlineError(f"{command[0]} could not split ({reason}). Open a pane yourself, and run `foldline` in it.")


def _pane_command(session: str | None) -> list[str]:
    # -P, so that a project's own modules cannot stand in for Foldline's.
    pane = [sys.executable, "-P", "-m", "foldline.app", *([f"--session={session}"] if session else [])]
    carried = [f"{name}={value}" for name, value in os.environ.items() if name.startswith(_CARRIED)]
    return ["env", *carried, *pane] if carried and shutil.which("env") else pane


def _split_command(pane: list[str], width: str) -> list[str]:
    """WezTerm is tried last, because the other two often run inside it."""
    directory = str(working_directory())
    if os.environ.get("TMUX"):
        # Even with no shell, tmux reads `#` in -c as a format and a final `;` as the end of its command.
        words = ["-d", "-h", "-l", width, "-c", directory.replace("#", "##"), "--", *pane]
        return ["tmux", "split-window", *(f"{word[:-1]}\\;" if word.endswith(";") else word for word in words)]
    if os.environ.get("ZELLIJ"):
        options = ["--direction", "right", "--close-on-exit", "--name", "foldline", "--cwd", directory]
        return ["zellij", "run", *options, "--", *pane]
    if os.environ.get("WEZTERM_PANE"):
        return ["wezterm", "cli", "split-pane", "--right", "--cells", width, "--cwd", directory, "--", *pane]
    raise FoldlineError("This is not tmux, Zellij or WezTerm. Open a second terminal, and run `foldline` in it.")
