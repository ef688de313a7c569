"""Checks of what the user has configured, in OpenCode and in Foldline."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from foldline.core.disk import paths
from foldline.core.host import config as opencode_config
from foldline.core.settings.load import load_settings, settings_files
from foldline.core.setup.finding import Finding
from foldline.core.state.engines import reads_project_config

_RIVALS = {
    "opencode-context-compress": r"context-compress",
    "opencode-cache-compact": r"cache-compact",
    "DCP": r"opencode-dcp|dynamic-context-pruning|(^|[/\\])dcp(\.[jt]s|@.*)?$",
    "ACP": r"opencode-acp(?![\w-])|active-context-pruning|(^|[/\\])acp(\.[jt]s|@.*)?$",
    "Magic Context": r"magic-context",
}


def check_config_files(directory: Path) -> Iterator[Finding]:
    outcome = "may not start" if paths.major() == 1 else "ignores the whole file"
    for layer in opencode_config.layers(directory):
        if layer.problem:
            yield Finding("fail", layer.problem, f"OpenCode {outcome} until this is fixed.")


def check_native_compaction(directory: Path) -> Iterator[Finding]:
    """As OpenCode 2 reads the config."""
    deciding = opencode_config.auto_compaction_layer(directory, 2)
    if not deciding:
        fix = 'Run `foldline install`, or add "compaction": { "auto": false } to opencode.json.'
        yield Finding("warn", "Native auto-compaction is on, as it is by default.", fix)
    elif deciding.auto_compaction:
        place = deciding.place("compaction", "auto")
        yield Finding("warn", f"{place} turns native auto-compaction on.", 'Set "auto" to false there.')
    else:
        yield Finding("ok", f"Native auto-compaction is off ({deciding.place('compaction', 'auto')}).")


def check_plugins(directory: Path) -> Iterator[Finding]:
    listed = [entry for layer in opencode_config.layers(directory) for entry in layer.plugins]
    switches = [(name, place) for name, place in listed if name.removeprefix("-") in ("foldline", "*")]
    if paths.major() != 1 and switches and switches[-1][0].startswith("-"):
        yield Finding("fail", f"{switches[-1][1]} switches the bridge off.", 'Add "foldline" to the end of that list.')
    rivals = [
        Finding("fail", f"{rival} also rewrites the context, and would fight Foldline.", f"Remove it: {place}")
        for name, place in (*listed, *_plugin_files(directory))
        for rival, pattern in _RIVALS.items()
        if not name.startswith("-") and re.search(pattern, name, re.IGNORECASE)
    ]
    yield from rivals or [Finding("ok", "No other context plugin is set up.")]


def check_settings(directory: Path) -> Iterator[Finding]:
    project = reads_project_config(directory)
    loaded = load_settings(directory, project)
    yield from (Finding("warn", problem) for problem in loaded.problems)
    if not loaded.problems:
        files = ", ".join(str(path) for path in settings_files(directory, project) if path.is_file())
        yield Finding("ok", f"Settings are valid ({files})." if files else "Settings are the defaults.")
    if not loaded.settings.enabled:
        yield Finding("warn", "The settings switch Foldline off.", 'Remove "enabled": false from compress.jsonc.')


def _plugin_files(directory: Path) -> Iterator[tuple[str, str]]:
    for folder in opencode_config.config_dirs(directory):
        for name in ("plugin", "plugins"):
            with suppress(OSError):
                found = sorted((folder / name).iterdir())
                yield from ((path.name, str(path)) for path in found if path.suffix in (".js", ".ts") or path.is_dir())
