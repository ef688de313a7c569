"""Removes state that nothing needs any more."""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from foldline.core.disk import records
from foldline.core.engine.log import logs_dir
from foldline.core.host.api import Host
from foldline.core.state import commands, engines, migration, models
from foldline.core.state.journal import Journal, sessions_dir

_DAY = 86_400
_KEPT_COMMANDS = 200
_KEPT_SNAPSHOTS = 500


def _remove(paths: Iterable[Path], older_than: float = 0) -> None:
    for path in paths:
        with suppress(OSError):
            if not older_than or time.time() - path.stat().st_mtime >= older_than:
                path.unlink()


def forget(host: Host, session: str) -> None:
    with suppress(OSError):
        for info in host.sessions():
            if info.fork_of == session:
                Journal.of(host, info).append([])
        for command in commands.running():
            if command.session == session:
                commands.finish(command, "failed", "The session was deleted.")
    for folder in (sessions_dir(), logs_dir()):
        _remove(path for path in folder.glob("ses*") if migration.session_of(path) == session)


def clean_up(host: Host) -> None:
    own = {info.id for info in host.sessions()}
    if (foreign := migration.foreign_sessions()) is not None:
        known = own | foreign
        # The wait spares a session that another OpenCode has only just made.
        _remove((path for path in sessions_dir().glob("*") if migration.session_of(path) not in known), _DAY)
    # The user was told that these apply before the session's next request, however late that comes.
    promised = {command.id for command in commands.queued() if command.session in own and not command.needs_model}
    _remove((path for path in commands.commands_dir("queued").glob("*") if path.stem not in promised), 30 * _DAY)
    _remove(commands.commands_dir("running").glob("*"), _DAY)
    _remove(commands.commands_dir("finished").glob("*"), _DAY)
    _remove(sorted(commands.commands_dir("finished").glob("*"))[:-_KEPT_COMMANDS])
    _remove(logs_dir().glob("*"), 14 * _DAY)
    _remove(sorted(logs_dir().glob("*.json"), key=lambda path: path.suffixes)[:-_KEPT_SNAPSHOTS])
    gone = (engine for engine in records.read_all(engines.engines_dir(), engines.Presence) if not engine.alive)
    _remove(engine.path for engine in gone)
    # Providers change, so what was learnt from a refusal is put to the test again.
    learnt = (model for model in models.known_models() if model.learnt_limit or model.refuses_clearing)
    _remove((models.listing_path(model.key) for model in learnt), 7 * _DAY)
