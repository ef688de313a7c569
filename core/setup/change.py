"""One planned change to a user's file, so that it can be shown before it is made."""

import os
import stat
from dataclasses import dataclass
from pathlib import Path

from foldline.core.disk.files import write_atomically
from foldline.core.errors import FoldlineError


@dataclass(frozen=True, slots=True)
class FileChange:
    """The file goes from `before` to `after`; None stands for no file."""

    path: Path
    what: str
    before: bytes | None
    after: bytes | None

    def apply(self) -> None:
        if contents(self.path) != self.before:
            raise FoldlineError(f"{self.path} changed in the meantime, so it was left alone. Run this again.")
        try:
            if self.after is None:
                self.path.unlink()
            else:
                target = self.path.resolve()  # a symlink stays a symlink
                mode = 0o600 if self.before is None else stat.S_IMODE(target.stat().st_mode)
                write_atomically(target, self.after, mode)
        except OSError as error:
            raise FoldlineError(
                f"{self.path} cannot be changed ({error.strerror}). To do by hand: {self.what}"
            ) from error


def contents(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise FoldlineError(f"{path} cannot be read ({error.strerror}). Check its permissions.") from error


def is_read_only(path: Path) -> bool:
    """A rename would replace a read-only file all the same, and root may write anything: so look at the mode too."""
    target = path.resolve()
    nearest = [place for place in (target, *target.parents) if place.exists()][: 1 + target.exists()]
    return not all(os.access(place, os.W_OK) and place.stat().st_mode & 0o222 for place in nearest)


def missing(path: Path) -> list[Path]:
    """`path` and the directories above it, as far as they do not exist yet."""
    return [place for place in (path, *path.parents) if not os.path.lexists(place)]
