"""Editing text in the user's own editor."""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from foldline.core.errors import FoldlineError


def edit_text(text: str) -> str:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ("notepad" if os.name == "nt" else "vi")
    with tempfile.TemporaryDirectory(prefix="foldline-") as folder:
        path = Path(folder) / "summary.md"
        path.write_text(text, "utf-8", "replace")
        try:
            words = [word.strip('"') for word in shlex.split(editor, posix=os.name != "nt")]
            subprocess.run([*words, str(path)], check=True)
            return path.read_text("utf-8-sig")
        except subprocess.CalledProcessError as error:
            raise FoldlineError(f"{editor} exited with {error.returncode}. The block is unchanged.") from error
        except UnicodeDecodeError as error:
            raise FoldlineError("The summary was not saved as UTF-8. The block is unchanged.") from error
        except (OSError, ValueError) as error:
            raise FoldlineError(
                f"Cannot run the editor {editor!r} ({error}). Set $EDITOR to one that exists."
            ) from error


@contextmanager
def kept_if_refused(text: str) -> Iterator[None]:
    """The blocks may have changed while the user typed, and the typing must not be lost."""
    try:
        yield
    except FoldlineError as error:
        if not text:
            raise
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", prefix="foldline-", suffix=".md", delete=False) as file:
            file.write(text)
        raise FoldlineError(f"{error} Your text is in {file.name}.") from error
