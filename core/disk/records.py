"""Foldline's own files: versioned JSON, checked against a dataclass."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from foldline.core.disk.files import write_atomically
from foldline.core.errors import FoldlineError

FORMAT = 1
T = TypeVar("T")


class Unreadable(FoldlineError):
    pass


class TooNew(Unreadable):
    pass


class Damaged(Unreadable):
    def __init__(self, name: object) -> None:
        super().__init__(f"{name} is damaged. It is kept, and Foldline goes on without the damaged part.")


def versioned(record: object) -> dict[str, Any]:
    return {"format": FORMAT, **msgspec.to_builtins(record, order="deterministic")}


def encode(record: object) -> bytes:
    # The standard library carries the lone surrogates of cut-off text, which msgspec refuses.
    return json.dumps(versioned(record), separators=(",", ":")).encode() + b"\n"


def convert(data: Any, kind: type[T], name: object) -> T:
    version = data.get("format") if isinstance(data, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise TooNew(f"{name} was written by a newer Foldline. It is left as it is; upgrade Foldline to use it.")
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        raise Damaged(name) from error


def decode(raw: bytes, kind: type[T], name: object) -> T:
    try:
        return convert(json.loads(raw), kind, name)
    except ValueError as error:
        raise Damaged(name) from error


def read(path: Path, kind: type[T]) -> T | None:
    try:
        return decode(path.read_bytes(), kind, path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise Unreadable(f"Cannot read {path}: {error.strerror}.") from error


def read_all(folder: Path, kind: type[T], exclude: str = "") -> list[T]:
    """The records in a folder that can be read."""
    found = []
    with suppress(OSError):
        # The engine looks at every step, and `glob` is ten times slower on an empty folder.
        for name in sorted(os.listdir(folder)):  # noqa: PTH208
            with suppress(Unreadable):
                if name.endswith(".json") and name != exclude and (record := read(folder / name, kind)):
                    found.append(record)
    return found


def write(path: Path, record: object) -> None:
    write_atomically(path, encode(record))


def stamp(path: Path) -> tuple[int, int, int] | None:
    """Changes when the file does."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
