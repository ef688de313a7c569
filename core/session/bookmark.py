"""How far a long history has been read, so that the next process need not read it all again. Only ever a cache."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from foldline import __version__
from foldline.core.disk import records
from foldline.core.policy.owner import Ownership
from foldline.core.policy.refs import RefKind
from foldline.core.policy.transcript import Entry
from foldline.core.state.journal import sessions_dir


@dataclass(frozen=True, slots=True)
class Bookmark:
    start: int
    last_id: str  # of the last row that was read
    entries: list[Entry]
    entry_seqs: list[int]
    seqs: list[int]
    counts: dict[RefKind, int]
    last_response: int
    ownership: Ownership
    version: str = __version__  # whose estimates the entries hold


def _path(session: str) -> Path:
    return sessions_dir() / f"{session}.bookmark"


def read_bookmark(session: str, start: int) -> Bookmark | None:
    with suppress(OSError, records.Unreadable):
        bookmark = records.read(_path(session), Bookmark)
        if bookmark is None or (bookmark.start, bookmark.version) == (start, __version__):
            return bookmark
        _path(session).unlink()
    return None


def write_bookmark(session: str, bookmark: Bookmark) -> None:
    with suppress(OSError):
        records.write(_path(session), bookmark)
