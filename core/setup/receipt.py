"""What an install changed, kept so that uninstall can undo exactly that."""

import hashlib
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from foldline.core.errors import FoldlineError
from foldline.core.setup.config_edit import Edit
from foldline.core.store import paths
from foldline.core.store.files import write_atomically


class Receipt(BaseModel):
    format: Literal[1] = 1
    bridge: Path
    edits: list[tuple[Path, Edit]] = []
    appended: list[tuple[Path, str]] = []
    created: list[Path] = []
    """Files and directories that were not there before."""

    def save(self) -> None:
        write_atomically(receipt_path(self.bridge), self.model_dump_json(indent=2).encode())


def receipt_path(bridge: Path) -> Path:
    return paths.state_dir() / "installs" / f"{hashlib.sha256(bytes(bridge)).hexdigest()[:16]}.json"


def load_receipt(bridge: Path) -> Receipt:
    """The receipt for the bridge at this path; an empty one if there is none."""
    path = receipt_path(bridge)
    try:
        return Receipt.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return Receipt(bridge=bridge)
    except (ValidationError, OSError) as error:
        raise FoldlineError(
            f"{path}, the record of the last install, is damaged or from a newer Foldline. "
            "Upgrade Foldline, or delete that file and run this again."
        ) from error
