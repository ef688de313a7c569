"""Which of OpenCode's stores a command means. A release channel, and each `$OPENCODE_DB`, has a store of its own."""

import os
from collections.abc import Callable
from contextlib import closing
from functools import lru_cache
from pathlib import Path

from foldline.core.disk import paths, records
from foldline.core.errors import FoldlineError
from foldline.core.host.api import StoreBusy, TooOld
from foldline.core.host.connect import open_host
from foldline.core.state import engines

_SUPERSEDED = "opencode-next.db"  # of OpenCode 2's previews, which OpenCode has imported


class Ambiguous(FoldlineError):
    def __init__(self, found: list[Path]) -> None:
        names = " or ".join(store.name for store in found)
        super().__init__(f"OpenCode's store here could be {names}. Name one, as in OPENCODE_DB={found[-1].name}.")


class InMemory(FoldlineError):
    def __init__(self) -> None:
        super().__init__("OPENCODE_DB is :memory:, and Foldline can only read a store that is a file.")


def require_file() -> None:
    if os.environ.get("OPENCODE_DB") == ":memory:":
        raise InMemory


def candidates() -> list[Path]:
    """The store that the environment names, or else the default one and those of release channels."""
    if os.environ.get("OPENCODE_DB") or os.environ.get("OPENCODE_DISABLE_CHANNEL_DB") in ("1", "true"):
        return [paths.database()]
    default, channels = paths.default_database(), sorted(paths.data_dir().glob("opencode-*.db"))
    return [store for store in (default, *channels) if store.name != _SUPERSEDED and store.is_file()] or [default]


def choose(directory: Path, session: str | None = None, current: Path | None = None) -> Path:
    """Makes this process work on the store that has `session`, or else the sessions of `directory`.

    Where several have, a running engine decides, and then the `current` one. Raises `Ambiguous` if nothing does.
    """
    require_file()
    found, folders = candidates(), {folder for path in (directory, directory.resolve()) for folder in _upwards(path)}

    def holds(store: Path) -> int:
        known = sessions_in(store) or {}
        if session:
            return session in known
        return max((len(Path(place).parts) for place in set(known.values()) if Path(place) in folders), default=0)

    tests: tuple[Callable[[Path], int], ...] = (
        holds,
        lambda store: max((1 + engine.hosts(directory) for engine in engines.live_engines(store)), default=0),
        lambda store: store == current,
    )
    for test in tests:
        if len(found) > 1:
            scores = {store: test(store) for store in found}
            found = [store for store in found if scores[store] == max(scores.values())]
    if len(found) > 1 and holds(found[0]):  # where none has anything to show, any will do to say so
        raise Ambiguous(found)
    paths.use_database(found[0])
    return found[0]


def _upwards(directory: Path) -> tuple[Path, ...]:
    return directory, *directory.parents


def stamp(store: Path) -> object:
    """Changes when OpenCode writes to the store."""
    real = os.path.realpath(store)  # SQLite keeps its log beside the target of a link
    return records.stamp(store), records.stamp(Path(f"{real}-wal"))


def sessions_in(store: Path) -> dict[str, str] | None:
    """The directory of each session, by its id. None if the store is there but cannot be read."""
    try:
        return _sessions_in(store, stamp(store)) if store.is_file() else {}
    except StoreBusy:
        return None


@lru_cache(maxsize=8)
def _sessions_in(store: Path, version: object) -> dict[str, str] | None:
    """A store that cannot be read is remembered too: opening it again would wake the pane's watch."""
    try:
        with closing(open_host(store)) as host:
            return {info.id: str(info.directory) for info in host.sessions()}
    except StoreBusy:
        raise
    except FoldlineError as error:
        return {} if isinstance(error, TooOld) else None
