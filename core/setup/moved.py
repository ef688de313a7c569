"""The receipt of a project's install, also after its folder was renamed, moved or copied."""

import os
from pathlib import Path

from foldline.core.host import bridge
from foldline.core.host import config as opencode_config
from foldline.core.host.installation import config_edit
from foldline.core.setup import git, places
from foldline.core.setup.change import contents
from foldline.core.setup.receipt import Receipt, load_receipt, receipt_path


def project_receipt(project: Path) -> Receipt:
    """In terms of where the project is now. An empty one if nothing is installed there."""
    path = places.project_bridge(project)
    origin = bridge.installed_at(path)
    if origin and origin != path and receipt_path(origin).exists():
        return _moved(load_receipt(origin), project)
    return _inferred(project) if origin and not receipt_path(path).exists() else load_receipt(path)


def _moved(receipt: Receipt, project: Path) -> Receipt:
    path, old = places.project_bridge(project), receipt.bridge.parents[2]
    # Then the receipt is another folder's too, and so is whatever it names outside this one.
    copied = receipt.bridge.exists() and not receipt.bridge.samefile(path)
    moves, appended = {old: project}, []
    for file, text in receipt.appended:
        if not file.is_relative_to(old) and (copied or not file.exists()):
            # The repository around the project has the ignore file, and may have come along.
            now, _ = git.exclusions(project, [])
            if now == file or now.name != file.name:
                continue
            moves[file.parent] = now.parent
        appended.append((file, text))

    def place(file: Path) -> Path:
        return next((new / file.relative_to(was) for was, new in moves.items() if file.is_relative_to(was)), file)

    return Receipt(
        bridge=path,
        edits=[(place(file), edit) for file, edit in receipt.edits],
        appended=[(place(file), text) for file, text in appended],
        created=[place(file) for file in receipt.created],
        replaces=None if copied else receipt.bridge,
    )


def _inferred(project: Path) -> Receipt:
    """With the receipt gone, the lines that install has git ignore still tell which files it made."""
    path = places.project_bridge(project)
    for config in (*(project / ".opencode" / name for name in opencode_config.FILE_NAMES), None):
        ignore_file, lines = git.exclusions(project, [path, config] if config else [path])
        text = "".join(f"{line}\n" for line in lines)
        if os.fsencode(text) in (contents(ignore_file) or b""):
            edits = [(config, config_edit.switch_off(""))] if config else []
            own = [file for file in (path.parents[1], path.parent, config, ignore_file) if file]
            created = [file for file in own if file.is_relative_to(path.parents[1])]
            return Receipt(bridge=path, edits=edits, appended=[(ignore_file, text)], created=created)
    return Receipt(bridge=path)
