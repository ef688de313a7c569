"""The one place where a host is opened."""

from pathlib import Path

from foldline.core.disk import paths
from foldline.core.host.api import Host
from foldline.core.host.opencode2.host import OpenCode2


def open_host(store: Path | None = None) -> Host:
    """By default, on the store that this process works on. Raises FoldlineError if it cannot be read."""
    return OpenCode2(store or paths.database())
