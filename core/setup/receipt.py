"""What an install changed, kept so that uninstall can undo exactly that."""

import hashlib
import json
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from foldline.core.disk import paths
from foldline.core.disk.files import write_atomically
from foldline.core.errors import FoldlineError
from foldline.core.host.installation import config_edit


class Receipt(BaseModel):
    format: Literal[1] = 1
    bridge: Path
    edits: list[tuple[Path, config_edit.Edit]] = []
    appended: list[tuple[Path, str]] = []
    created: list[Path] = []
    """Files and directories that were not there before."""
    replaces: Path | None = Field(default=None, exclude=True)
    """The bridge's path before its project moved, under which this receipt is still filed."""

    def save(self) -> None:
        # The standard library carries the bytes of a path that is not UTF-8, which pydantic refuses.
        write_atomically(receipt_path(self.bridge), json.dumps(self.model_dump(), indent=2, default=str).encode())
        if self.replaces:
            receipt_path(self.replaces).unlink(missing_ok=True)

    def discard(self) -> None:
        for bridge in filter(None, (self.bridge, self.replaces)):
            receipt_path(bridge).unlink(missing_ok=True)


def receipt_path(bridge: Path) -> Path:
    return paths.state_dir() / "installs" / f"{hashlib.sha256(bytes(bridge)).hexdigest()[:16]}.json"


def load_receipt(bridge: Path) -> Receipt:
    """The receipt for the bridge at this path; an empty one if there is none."""
    path = receipt_path(bridge)
    try:
        return Receipt.model_validate(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return Receipt(bridge=bridge)
    except (ValueError, OSError) as error:
        raise FoldlineError(
            f"{path}, the record of the last install, is damaged or from a newer Foldline. "
            "Upgrade Foldline, or delete that file and run this again."
        ) from error
