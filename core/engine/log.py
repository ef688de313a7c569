"""The daily log, faults and debug snapshots. Only the snapshots hold conversation text."""

import json
import time
import traceback
from contextlib import suppress
from pathlib import Path

from foldline.core.disk import paths
from foldline.core.disk.files import append_privately, write_atomically
from foldline.core.policy.marks import Mark


def logs_dir() -> Path:
    return paths.store_dir("logs")


def line(session: str, text: str) -> None:
    with suppress(OSError):
        append_privately(
            logs_dir() / f"{time.strftime('%Y-%m-%d')}.log", f"{time.strftime('%X')} {session} {text}\n".encode()
        )


def mark(session: str, made: Mark) -> None:
    """No mark holds conversation text."""
    details = (f"{getattr(made, name)}" for name in ("ref", "change", "reason") if hasattr(made, name))
    freed = [f"(freed {made.freed})"] if hasattr(made, "freed") else []
    line(session, " ".join((made.kind, *details, *freed)))


def fault(session: str, error: BaseException) -> None:
    # An exception's message may quote the conversation.
    line(session, f"{type(error).__name__}\n{''.join(traceback.format_tb(error.__traceback__))}")


def snapshot(session: str, request: object) -> None:
    with suppress(OSError):
        write_atomically(logs_dir() / f"{session}.{time.time_ns()}.json", json.dumps(request, indent=1).encode())
