"""The one place where a host is opened."""

from contextlib import closing
from pathlib import Path

from foldline.core.disk import paths
from foldline.core.errors import FoldlineError
from foldline.core.host.api import Host, NoStore
from foldline.core.host.opencode1.host import OpenCode1
from foldline.core.host.opencode1.store import has_tables
from foldline.core.host.opencode2.host import OpenCode2
from foldline.core.host.sqlite import Sqlite


def open_host(store: Path | None = None, major: int | None = None) -> Host:
    """By default, on the store and version that this process works on. Raises FoldlineError if it cannot be read."""
    store, major = store or paths.database(), major or paths.major()
    sql = Sqlite(store)
    try:
        if (found := _majors(sql)) and major not in found:
            raise NoStore(f"OpenCode {major} has no data in {store}. Start it and send a prompt.")
        return OpenCode1(sql) if major == 1 else OpenCode2(sql)
    except FoldlineError:
        sql.close()
        raise


def majors_in(store: Path) -> tuple[int, ...]:
    """The versions of OpenCode that have tables in it, the newest first."""
    with closing(Sqlite(store)) as sql:
        return _majors(sql)


def _majors(sql: Sqlite) -> tuple[int, ...]:
    return (2,) * sql.has_table("session_v2") + (1,) * has_tables(sql)
