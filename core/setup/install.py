"""Plans an install: the bridge goes in, and OpenCode 2's own auto-compaction goes off."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from foldline.core.errors import FoldlineError
from foldline.core.host import bridge
from foldline.core.host import config as opencode_config
from foldline.core.host.config import Layer
from foldline.core.host.installation import config_edit
from foldline.core.setup import git, places
from foldline.core.setup.change import FileChange, contents, is_read_only, missing
from foldline.core.setup.moved import project_receipt
from foldline.core.setup.receipt import Receipt, load_receipt, receipt_path


@dataclass(slots=True)
class Install:
    """`config` is apart from the other changes, so that it can wait until the bridge is known to load."""

    receipt: Receipt
    files: list[FileChange] = field(default_factory=list)
    config: list[FileChange] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def place_bridge(self) -> None:
        # The receipt comes first: whatever then goes wrong, uninstall can clean up.
        for change in (*self.files, *self.config):
            self.receipt.created += missing(change.path)
        try:
            self.receipt.save()
        except OSError as error:
            folder = receipt_path(self.receipt.bridge).parent
            raise FoldlineError(f"{folder} cannot be written ({error.strerror}). Check its permissions.") from error
        for change in self.files:
            change.apply()

    def switch_off_compaction(self) -> None:
        for change in self.config:
            change.apply()


def plan_global(edit_config: bool = True) -> Install:
    plan = _with_bridge(load_receipt(places.global_bridge()), project=False)
    if not edit_config:
        return plan
    folder = opencode_config.global_dir()
    layers = opencode_config.layers_in(folder)
    if problem := next((layer.problem for layer in layers if layer.problem), None):
        raise FoldlineError(f"{problem} Nothing was changed.")
    # Of opencode.json and opencode.jsonc the later wins, key by key.
    layer = max(
        reversed(layers),
        key=lambda layer: (layer.auto_compaction is not None, "compaction" in layer.values),
        default=Layer(folder / "opencode.json", "", {}),
    )
    if layer.auto_compaction is not False:
        _switch_off(plan, layer.path, layer.text)
    return plan


def plan_project(project: Path, edit_config: bool = True) -> Install:
    """Only new files, which git is told to ignore: a file that is already there may be the team's."""
    if bridge.stamp_of(places.global_bridge()):
        raise FoldlineError("Foldline is already installed for every project. Run `foldline uninstall` first.")
    path = places.project_bridge(project)
    if git.is_tracked(project, path):
        raise FoldlineError(f"{path} is committed, but works on one machine only. Remove it from git first.")
    plan = _with_bridge(project_receipt(project), project=True)
    candidates = [project / ".opencode" / name for name in reversed(opencode_config.FILE_NAMES)]
    deciding = opencode_config.auto_compaction_layer(project, 2)
    if edit_config and (not deciding or deciding.auto_compaction):
        if free := next((file for file in candidates if missing(file) and not git.is_tracked(project, file)), None):
            _switch_off(plan, free, "")
        else:
            plan.notes.append(
                "Native auto-compaction stays on, because both config files in .opencode may be your team's. "
                "Foldline keeps its blocks through it."
            )
    _exclude(plan, project, [path, *dict(plan.receipt.edits)])
    return plan


def _with_bridge(receipt: Receipt, project: bool) -> Install:
    plan, path = Install(receipt), receipt.bridge
    before, after = contents(path), bridge.render(path, project)
    if before and not bridge.stamp_of(path):
        raise FoldlineError(f"{path} was not written by Foldline. Move it away, and run this again.")
    if before != after:
        if is_read_only(path):
            way_out = "Make it writable" + ("" if project else ", or use `foldline install --project`")
            raise FoldlineError(f"{path.parent} is read-only, so the bridge cannot go there. {way_out}.")
        plan.files.append(FileChange(path, "update the bridge" if before else "add the bridge", before, after))
    return plan


def _switch_off(plan: Install, path: Path, text: str) -> None:
    edit = config_edit.switch_off(text)
    instruction = config_edit.describe(text, edit)
    if is_read_only(path):
        plan.notes.append(f"{path} is read-only. To turn native auto-compaction off, edit its source: {instruction}")
        return
    before = text.encode() if path.exists() else None
    plan.config.append(FileChange(path, instruction, before, edit.apply(text).encode()))
    plan.receipt.edits.append((path, edit))


def _exclude(plan: Install, project: Path, files: list[Path]) -> None:
    path, lines = git.exclusions(project, files)
    before = contents(path)
    old = before or b""
    # Only this install's own lines count: worktrees share the file, and each removes its own.
    own = {line for _, text in plan.receipt.appended if os.fsencode(text) in old for line in text.splitlines()}
    if lines := [line for line in lines if line not in own]:
        text = ("\n" if old and not old.endswith(b"\n") else "") + "".join(f"{line}\n" for line in lines)
        plan.files.insert(0, FileChange(path, f"have git ignore {', '.join(lines)}", before, old + os.fsencode(text)))
        plan.receipt.appended.append((path, text))
