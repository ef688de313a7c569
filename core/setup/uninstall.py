"""Plans the undoing of an install, from its receipt."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from foldline.core.disk import jsonc
from foldline.core.errors import FoldlineError
from foldline.core.host import bridge
from foldline.core.host.installation import config_edit
from foldline.core.setup import git, places
from foldline.core.setup.change import FileChange, contents, is_read_only
from foldline.core.setup.moved import project_receipt
from foldline.core.setup.receipt import Receipt, load_receipt, receipt_path

# OpenCode 1.x adds `$schema` to each config file that it reads.
_EMPTY = re.compile(r'(\{("\$schema":"https://opencode\.ai/config\.json",?)?\})?')


@dataclass(slots=True)
class Uninstall:
    receipt: Receipt
    changes: list[FileChange] = field(default_factory=list)

    def apply(self) -> None:
        for change in self.changes:
            change.apply()
        for path in sorted(self.receipt.created, reverse=True):
            with suppress(OSError):  # a file, or a directory that is in use by now
                path.rmdir()
        self.receipt.discard()


def plan_uninstall(directory: Path, only_project: bool) -> Uninstall | None:
    """Undoes the install for every project if there is one, else that of the project around `directory`."""
    candidates: dict[Path, Path | None] = {} if only_project else {places.global_bridge(): None}
    candidates |= {places.project_bridge(folder): folder for folder in (directory, *directory.parents)}
    for path, project in candidates.items():
        if bridge.stamp_of(path) or receipt_path(path).exists():
            return _plan(project_receipt(project) if project else load_receipt(path), project)
    return None


def _plan(receipt: Receipt, project: Path | None) -> Uninstall:
    # The config comes first, so that a session is never left with no compaction at all.
    plan = Uninstall(receipt)
    for path in dict(receipt.edits):
        if not (project and git.is_tracked(project, path)):  # a pull can replace an ignored file with the team's
            plan.changes += _restore_config(receipt, path)
    if bridge.stamp_of(receipt.bridge):
        plan.changes.append(FileChange(receipt.bridge, "remove the bridge", contents(receipt.bridge), None))
    for path in dict(receipt.appended):
        plan.changes += _restore_ignore_file(receipt, path)
    return plan


def _restore_config(receipt: Receipt, path: Path) -> list[FileChange]:
    if (before := contents(path)) is None:
        return []
    try:
        text = jsonc.decode(path, before)
        jsonc.parse(path, text)
    except jsonc.BrokenFile as error:
        raise FoldlineError(f"{error} Nothing was changed.") from error
    for edited, edit in reversed(receipt.edits):
        if edited == path:
            text = config_edit.switch_back(text, edit)
    if text.encode() == before or is_read_only(path):
        return []
    if path in receipt.created and not path.is_symlink() and _EMPTY.fullmatch("".join(text.split())):
        return [FileChange(path, "remove it: it holds only what install wrote", before, None)]
    return [FileChange(path, "put compaction.auto back as it was", before, text.encode())]


def _restore_ignore_file(receipt: Receipt, path: Path) -> list[FileChange]:
    before = contents(path)
    after = before or b""
    for extended, text in reversed(receipt.appended):
        head, found, tail = after.rpartition(os.fsencode(text))
        if extended == path and found:
            after = head + (b"\n" if tail and text.startswith("\n") else b"") + tail
    if after == (before or b""):
        return []
    return [
        FileChange(path, "remove Foldline's lines", before, None if not after and path in receipt.created else after)
    ]
