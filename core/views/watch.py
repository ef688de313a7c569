"""Tells when OpenCode's store, the state directory or the settings have changed."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import watchfiles

from foldline.core.disk import paths
from foldline.core.settings.load import settings_files
from foldline.core.state import commands, engines, journal, models, stores

_QUIET_MS = 15
_LONGEST_BURST_MS = 30
_SETTLE_MS = 250


def changes(directory: Callable[[], Path], stop: threading.Event) -> Iterator[None]:
    """Yields after each change. `directory` gives the project whose settings count, which may move."""
    while not stop.is_set():
        project, store, found = directory(), paths.store_dir(), stores.candidates()
        folders, written = _folders(project), _written(found)
        # A change just before the watch began, or a commit that readers see a moment after its write, sends no
        # event of its own. So the first quiet spell after either counts as one more change.
        unsettled = reshaped = True
        with suppress(FileNotFoundError):
            for batch in watchfiles.watch(
                *folders,
                watch_filter=lambda _, path: not path.endswith(("-shm", ".tmp")),  # a reader writes to -shm too
                debounce=_LONGEST_BURST_MS,
                step=_QUIET_MS,
                stop_event=stop,
                rust_timeout=_SETTLE_MS,
                yield_on_timeout=True,
                recursive=False,
                ignore_permission_denied=True,
            ):
                # macOS reports no writes to a file that stays open, as the store's log does. So it is looked at too.
                changed = written != (written := _written(found)) or bool(batch)
                if changed or unsettled:
                    yield
                reshaped |= any(change != watchfiles.Change.modified for change, _ in batch)
                moved = (project, store) != (directory(), paths.store_dir())
                if moved or (reshaped and (_folders(project), stores.candidates()) != (folders, found)):
                    break
                unsettled, reshaped = changed, False


def _written(found: list[Path]) -> list[object]:
    return [stores.stamp(store) for store in found]


def _folders(project: Path) -> dict[Path, int]:
    """Each alone, since OpenCode keeps whole repositories beside its store. An ancestor stands in for a missing one."""
    wanted = [
        paths.database().parent,
        paths.compress_dir(),
        journal.sessions_dir(),
        *(engines.engines_dir(store, major) for store in stores.candidates() for major in paths.MAJORS),
        models.models_dir(),
        *map(commands.commands_dir, ("queued", "running", "finished")),
        *{path.parent for path in settings_files(project)},
    ]
    return dict(filter(None, map(_nearest, wanted)))


def _nearest(folder: Path) -> tuple[Path, int] | None:
    """With its inode, since a folder that was made anew needs a new watch."""
    for path in (folder, *folder.parents):
        with suppress(OSError):
            return path, path.stat().st_ino
    return None
