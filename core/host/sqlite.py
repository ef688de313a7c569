"""An OpenCode store as a read-only SQLite file, with a connection for each thread that uses it."""

import sqlite3
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from foldline.core.errors import FoldlineError
from foldline.core.host.api import NoStore, StoreBusy, UnknownFormat

_BUSY = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_PROTOCOL")


class Sqlite:
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise NoStore(f"OpenCode has no data at {path}. Start OpenCode and send a prompt.")
        self._path = path
        self._connections: dict[int, sqlite3.Connection] = {}  # by thread

    def close(self) -> None:
        while self._connections:
            self._connections.popitem()[1].close()

    def _connect(self) -> sqlite3.Connection:
        try:
            uri = f"{self._path.absolute().as_uri()}?mode=ro"
            connection = sqlite3.connect(uri, uri=True, timeout=0.2, check_same_thread=False)
        except sqlite3.Error as error:
            raise FoldlineError(f"Cannot open OpenCode's store at {self._path}: {error}.") from error
        connection.text_factory = lambda raw: raw.decode(errors="replace")
        self._connections[threading.get_ident()] = connection
        return connection

    def each(self, sql: str, *values: object) -> Iterator[Any]:
        try:
            yield from (self._connections.get(threading.get_ident()) or self._connect()).execute(sql, values)
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorname", "").startswith(_BUSY):
                raise StoreBusy("OpenCode's store is locked. Try again in a moment.") from error
            raise UnknownFormat(error) from error

    def all(self, sql: str, *values: object) -> list[Any]:
        return list(self.each(sql, *values))

    def value(self, sql: str, *values: object) -> Any:
        rows = self.all(sql, *values)
        return rows[0][0] if rows else None

    def version(self) -> tuple[int, int]:
        """Changes whenever the store does. Each connection counts for itself."""
        return threading.get_ident(), self.value("PRAGMA data_version")

    def has_table(self, name: str) -> bool:
        return bool(self.all("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?", name))
