"""Which of OpenCode's stores a command means, and which version's sessions in it.

A release channel, and each `$OPENCODE_DB`, has a store of its own. OpenCode 2 copies the sessions of 1.x once, into
tables of its own in the same store.
"""

import os
from collections.abc import Callable
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path

from foldline.core.disk import paths, records
from foldline.core.errors import FoldlineError
from foldline.core.host.api import StoreBusy, UnknownFormat
from foldline.core.host.connect import majors_in, open_host
from foldline.core.state import engines

_SUPERSEDED = "opencode-next.db"  # of OpenCode 2's previews, which OpenCode has imported
_HERE = 2  # the score of an engine that works in the directory itself


class Ambiguous(FoldlineError):
    """The user must say which they mean. `store` is one that they may mean."""

    def __init__(self, message: str, store: Path) -> None:
        super().__init__(message)
        self.store = store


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


def follow_process(pid: int) -> None:
    """Makes this process work on the store that an OpenCode has open, where the environment leaves a choice."""
    if len(found := candidates()) > 1:
        import psutil

        with suppress(psutil.Error):
            opened = {file.path for file in psutil.Process(pid).open_files()}
            found = [store for store in found if os.path.realpath(store) in opened] or found
    paths.use_database(found[0])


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
        lambda store: max(_at_work(store, major, directory) for major in paths.MAJORS),
        lambda store: store == current,
    )
    for test in tests:
        if len(found) > 1:
            scores = {store: test(store) for store in found}
            found = [store for store in found if scores[store] == max(scores.values())]
    if len(found) > 1 and holds(found[0]):  # where none has anything to show, any will do to say so
        names = " or ".join(store.name for store in found)
        message = f"OpenCode's store here could be {names}. Name one, as in OPENCODE_DB={found[-1].name}."
        raise Ambiguous(message, found[0])
    paths.use_database(found[0], paths.named_major() or _choose_major(found[0], directory, session))
    return found[0]


def _choose_major(store: Path, directory: Path, session: str | None) -> int:
    """The one that has the session, or else is running here, or else was used here last."""
    majors = majors_of(store)
    if len(majors) < 2:
        return majors[0] if majors else max(paths.MAJORS, key=lambda major: _at_work(store, major, directory))
    active = {major: _last_active(store, stamp(store), major, directory, session) for major in majors}
    if not any(active.values()):
        return max(majors, key=lambda major: _at_work(store, major, directory))
    running = {major: _at_work(store, major, directory) if active[major] else 0 for major in majors}
    if min(running.values()) == _HERE:
        raise Ambiguous(
            f"OpenCode 1.x and 2 are both running here, each with sessions of its own. Name one, as in "
            f"{paths.MAJOR_VARIABLE}=2.",
            store,
        )
    return max(majors, key=lambda major: (running[major], active[major]))


def _at_work(store: Path, major: int, directory: Path) -> int:
    return max((_HERE if engine.hosts(directory) else 1 for engine in engines.live_engines(store, major)), default=0)


def majors_of(store: Path) -> tuple[int, ...]:
    """The versions that have tables in it, the newest first."""
    return _majors(store, stamp(store))


@lru_cache(maxsize=8)
def _majors(store: Path, version: object) -> tuple[int, ...]:
    try:
        return majors_in(store)
    except StoreBusy:
        raise
    except FoldlineError:
        return ()  # opening the host says why


@lru_cache(maxsize=8)
def _last_active(store: Path, version: object, major: int, directory: Path, session: str | None) -> float:
    """When the last message of the session came, or 0. An upgrade keeps that time."""
    with suppress(UnknownFormat), closing(open_host(store, major)) as host:
        info = host.find_session(session) if session else host.active_session(directory)
        return (host.last_written(info.id) or info.created) if info else 0
    return 0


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
        found: dict[str, str] = {}
        for major in majors_in(store) or paths.MAJORS[:1]:
            with closing(open_host(store, major)) as host:
                found |= {info.id: str(info.directory) for info in host.sessions()}
        return found
    except StoreBusy:
        raise
    except FoldlineError:
        return None
