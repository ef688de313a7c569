"""The daily log, faults and debug snapshots. Only the snapshots hold conversation text."""

import json
import time
import traceback
from contextlib import suppress
from pathlib import Path

from foldline.core.disk import paths
from foldline.core.disk.files import append_privately, write_atomically


def logs_dir() -> Path:
    return paths.store_dir("logs")


def line(session: str, text: str) -> None:
    with suppress(OSError):
        append_privately(
            logs_dir() / f"{time.strftime('%Y-%m-%d')}.log", f"{time.strftime('%X')} {session} {text}\n".encode()
        )


def fault(session: str, error: BaseException) -> None:
    # An exception's message may quote the conversation.
    line(session, f"{type(error).__name__}\n{''.join(traceback.format_tb(error.__traceback__))}")


def snapshot(session: str, request: object) -> None:
    with suppress(OSError):
        write_atomically(logs_dir() / f"{session}.{time.time_ns()}.json", json.dumps(request, indent=1).encode())
