"""The directory that a command runs in."""

import os
from pathlib import Path

from foldline.core.errors import FoldlineError


def working_directory() -> Path:
    try:
        return Path.cwd()
    except OSError as error:
        raise FoldlineError(f"The current directory cannot be read ({error.strerror}). Change to another.") from error


def project_directory() -> Path:
    """The working directory as OpenCode's store would spell it, which holds only UTF-8."""
    return Path(os.fsencode(working_directory()).decode(errors="replace"))
