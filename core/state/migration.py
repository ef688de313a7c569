"""The first release kept the state of every store in what is now the default store's folder. This sorts it out.

Nothing there says whose it is, so each store takes what belongs to its own sessions when it is next opened.
"""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from foldline.core.disk import paths, records
from foldline.core.disk.files import private_dir, write_atomically
from foldline.core.state import commands, journal, stores
from foldline.core.state.commands import Command

_UNCLAIMED = "unclaimed"  # beside the folders of commands: those that wait for another store


@dataclass(frozen=True, slots=True)
class Mixed:
    """The shared folder, as the default store's engine first found it."""

    files: frozenset[str]
    foreign: frozenset[str]  # sessions that the default store did not have


def session_of(path: Path) -> str:
    return path.name.partition(".")[0]


def migrate() -> None:
    """For an engine, before it touches any state."""
    if _is_default():
        with suppress(OSError):
            _set_aside()
    else:
        adopt()


def foreign_sessions() -> frozenset[str] | None:
    """Those whose state is in this store's folder, but may be another's. None while that is not known."""
    if not _is_default():
        return frozenset()
    return mixed.foreign if (mixed := _mixed()) else None


def adopt() -> None:
    """Brings the state of this store's sessions into its own folder."""
    if _is_default() or paths.major() == 1 or not (own := stores.sessions_in(paths.database())):
        return
    mixed, default = _mixed(), stores.sessions_in(paths.default_database())
    for path in paths.state_dir("sessions").glob("*"):
        if (session := session_of(path)) in own:
            # A store that began as a copy has the same ids. It shared their state, but has no claim to newer files.
            shared = default is None or session in default
            if not shared or mixed is None or path.name in mixed.files:
                _bring(path, journal.sessions_dir(), keep=shared)
    for folder, target in (("queued", "queued"), (_UNCLAIMED, "queued"), ("running", "running")):
        for command in records.read_all(paths.state_dir("commands", folder), Command):
            if command.session in own and default is not None and command.session not in default:
                _bring(paths.state_dir("commands", folder, f"{command.id}.json"), commands.commands_dir(target))


def _bring(path: Path, folder: Path, keep: bool = False) -> None:
    with suppress(OSError):  # another process may be doing the same
        if (target := private_dir(folder) / path.name).exists():
            return
        if keep:
            write_atomically(target, path.read_bytes())
        else:
            path.rename(target)


def _set_aside() -> None:
    if _mixed_path().exists() or (own := stores.sessions_in(paths.database())) is None:
        return
    for command in commands.queued():
        if command.session and command.session not in own:
            _bring(commands.commands_dir("queued") / f"{command.id}.json", commands.commands_dir(_UNCLAIMED))
    files = list(journal.sessions_dir().glob("*"))
    foreign = frozenset(map(session_of, files)).difference(own)
    records.write(_mixed_path(), Mixed(frozenset(path.name for path in files), foreign))


def _is_default() -> bool:
    return paths.store_dir() == paths.state_dir()


def _mixed_path() -> Path:
    return paths.state_dir("mixed.json")


def _mixed() -> Mixed | None:
    with suppress(records.Unreadable):
        return records.read(_mixed_path(), Mixed)
    return None
