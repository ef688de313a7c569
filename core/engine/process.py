"""The engine as a process: lines in and out, a watch on the command queue, and a heartbeat."""

import gc
import json
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from foldline.core.disk import records
from foldline.core.disk.files import private_dir, write_atomically
from foldline.core.engine import log, protocol
from foldline.core.engine.engine import Engine
from foldline.core.engine.lanes import Lanes
from foldline.core.engine.protocol import Act, Away, Reply, Unmanaged
from foldline.core.errors import FoldlineError
from foldline.core.host import bridge
from foldline.core.host.api import Action, StoreBusy
from foldline.core.host.config import config_dirs
from foldline.core.state import commands, engines, migration, stores

_PATIENCE = 30  # seconds of work on one event for which the bridge is told to keep waiting
_RELOAD_SECONDS = 10
_OUTDATED = "Foldline's bridge is from another version. Run `foldline install`, and restart OpenCode."


class Process:
    def __init__(self) -> None:
        self._engine = Engine(self._act)
        self._lanes = Lanes()
        self._output = threading.Lock()
        self._outdated_since = 0.0
        self._installed = records.stamp(Path(__file__))

    def serve(self) -> None:
        threading.Thread(target=self._beat, daemon=True).start()
        for line in sys.stdin.buffer:
            data = json.loads(line)
            if data["type"] in ("prompt", "slash") and records.stamp(Path(__file__)) != self._installed:
                self._lanes.finish()
                return  # Foldline was upgraded. The bridge starts the new engine and repeats the event.
            session, reply = data.get("session", ""), partial(self._send, data.get("id", 0))
            work = partial(_guarded, session, partial(self._handle, data, reply), reply)
            if data["type"] == "hello":
                work()  # before any event that follows it
            else:
                self._lanes.submit(session, work)
        self._lanes.finish()
        with suppress(OSError):
            mine = self._engine.presence
            if mine and mine in records.read_all(engines.engines_dir(), engines.Presence):
                mine.path.unlink()

    def _handle(self, data: dict[str, Any], reply: Callable[[Reply], None]) -> None:
        if data["type"] == "hello" and data.get("build") != bridge.build():
            self._outdated_since = time.monotonic()
            _replace_bridges(data.get("bridges", {}), data.get("directories", []))
        if self._outdated_since:
            reloading = time.monotonic() - self._outdated_since < _RELOAD_SECONDS
            return reply(Away() if reloading else Unmanaged(_OUTDATED))
        event: protocol.Event = msgspec.convert(data, protocol.Event)
        if not isinstance(event, protocol.Hello):
            stores.require_file()
            return self._engine.handle(event, reply)
        if first := self._engine.presence is None:
            migration.migrate()
        self._engine.introduce(event)
        if first:
            self._submit_each(commands.running(), self._engine.recover)
            threading.Thread(target=self._watch, daemon=True).start()
        return reply(Act())

    def _send(self, event: int, reply: Reply) -> None:
        line = json.dumps({"id": event, **msgspec.to_builtins(reply)}, separators=(",", ":")).encode()
        with self._output:
            sys.stdout.buffer.write(line + b"\n")
            sys.stdout.buffer.flush()

    def _act(self, actions: list[Action]) -> None:
        if actions:
            self._send(0, Act(actions))

    def _beat(self) -> None:
        """Lets the bridge tell a long first read of a huge session from a hang."""
        while True:
            time.sleep(1)
            if any(0.5 < seconds < _PATIENCE for seconds in self._lanes.durations()):
                self._send(0, Act())

    def _submit_each(self, found: list[commands.Command], work: Callable[[commands.Command], None]) -> None:
        for command in found:
            self._lanes.submit(command.session, partial(_guarded, command.session, partial(work, command)))

    def _watch(self) -> None:
        from watchfiles import watch

        engine, queue = self._engine, commands.commands_dir("queued")
        self._submit_each(commands.queued(), engine.take)
        while True:
            try:
                private_dir(queue)
                # The timeout picks up what was queued while the watch began, or left to an engine that has gone.
                for _ in watch(
                    queue, watch_filter=None, debounce=20, step=15, rust_timeout=1000, yield_on_timeout=True
                ):
                    self._submit_each(commands.queued(), engine.take)
                    _guarded("", engine.tidy)
                    if not queue.is_dir():
                        break
            except OSError:
                time.sleep(5)
            engine.announce()


def _guarded(session: str, work: Callable[[], None], reply: Callable[[Reply], None] = lambda _: None) -> None:
    try:
        work()
    except StoreBusy:
        reply(Away())
    except FoldlineError as error:
        reply(Unmanaged(str(error)))
    except Exception as error:  # noqa: BLE001 - a fault in one session must fail no turn and no other session
        log.fault(session, error)
        reply(Unmanaged(f"Foldline hit a fault ({type(error).__name__}). See {log.logs_dir()}."))


def _replace_bridges(bridges: dict[str, bool], directories: list[str]) -> None:
    """OpenCode reloads a changed file, and the new bridge starts an engine of its own."""
    # A bridge of the first release reports where it was installed, even if its project has moved since.
    nearby = {folder / "plugins" / bridge.FILE_NAME for name in directories for folder in config_dirs(Path(name))}
    for path in nearby.union(map(Path, bridges)):
        with suppress(OSError):
            origin = bridge.installed_at(path)
            if origin and (project := bridges.get(str(path), bridges.get(str(origin)))) is not None:
                write_atomically(path, bridge.render(origin, project))


def main() -> None:
    if sys.argv[1:] == ["--check"]:
        import psutil  # noqa: F401
        import watchfiles  # noqa: F401

        bridge.build()
        print("ok")
        return
    stores.follow_process(os.getppid())
    gc.freeze()  # so that no collection during a step walks the modules
    sys.setswitchinterval(0.0001)  # a step gives up the interpreter at each read, and must soon get it back
    Process().serve()
    os._exit(0)  # the watcher's thread is inside native code, which a normal exit would abort
