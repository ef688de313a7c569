"""Private, all-or-nothing writes."""

import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path


def private_dir(path: Path) -> Path:
    if not path.is_dir():
        private_dir(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def write_atomically(path: Path, data: bytes, mode: int = 0o600) -> None:
    """Readers see the old file or the new one, never a part."""
    handle, name = tempfile.mkstemp(dir=private_dir(path.parent), prefix=".", suffix=".tmp")
    draft = Path(name)
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(data)
        draft.chmod(mode)
        _replace(draft, path)
    except OSError:
        draft.unlink(missing_ok=True)
        raise


def _replace(draft: Path, path: Path) -> None:
    # Windows refuses for as long as a reader has the old file open.
    for pause in (0.005, 0.02, 0.1) if os.name == "nt" else ():
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(pause)
    draft.replace(path)


def append_privately(path: Path, data: bytes) -> None:
    private_dir(path.parent)
    with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(data)
