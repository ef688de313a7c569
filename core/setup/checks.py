"""Checks each link from OpenCode to the engine."""

import sys
from collections.abc import Iterator
from pathlib import Path

from foldline.core.disk import paths
from foldline.core.errors import FoldlineError
from foldline.core.host import bridge
from foldline.core.host.api import StoreBusy
from foldline.core.host.connect import open_host
from foldline.core.host.installation import probe
from foldline.core.policy.model import describe
from foldline.core.settings.load import load_settings
from foldline.core.setup import config_checks, places
from foldline.core.setup.finding import Finding
from foldline.core.state import commands, stores
from foldline.core.state.engines import live_engines, reads_project_config
from foldline.core.state.models import known_models

_PING_SECONDS = 5


def choose_store(directory: Path) -> list[Finding]:
    """Settles which store the other checks look at, and says so where that is in doubt."""
    try:
        stores.choose(directory)
    except stores.InMemory as error:
        return [Finding("warn", str(error), "Until you unset it, OpenCode's own compaction manages the sessions.")]
    except stores.Ambiguous as error:
        paths.use_database(stores.candidates()[0])
        return [Finding("note", str(error), f"These checks are of {paths.database().name}.")]
    return []


def check_opencode() -> Finding:
    """Fails only for a version that cannot run the bridge."""
    binary = probe.find_opencode()
    running = (engine.opencode_version for engine in live_engines())
    version = next(running, None) or (binary and probe.opencode_version(binary))
    if not version:
        reason = f"{binary} did not tell it" if binary else "`opencode` is not on the PATH"
        return Finding("note", f"OpenCode's version could not be checked: {reason}.")
    return Finding("ok", f"OpenCode {version}.")


def check_surroundings(directory: Path) -> Iterator[Finding]:
    """What an install does not change."""
    yield from config_checks.check_config_files(directory)
    yield from config_checks.check_plugins(directory)
    yield from config_checks.check_settings(directory)
    yield from _check_models(directory)


def check_engine_starts(python: str) -> Finding:
    if failure := probe.engine_failure(python):
        fix = "Install Foldline with pipx, with `uv tool` or into a virtual environment, then run `foldline install`."
        return Finding("fail", f"The engine does not start under {python}: {failure.rstrip('.')}.", fix)
    return Finding("ok", "The engine starts.")


def check_bridge_loads() -> Finding:
    unchecked = "Could not check that OpenCode loads the bridge"
    later = "Send a prompt in OpenCode, then run `foldline doctor`."
    if not (binary := probe.find_opencode()):
        return Finding("note", f"{unchecked}: `opencode` is not on the PATH.", later)
    try:
        failure = probe.load_failure(binary)
    except probe.Inconclusive as reason:
        return Finding("note", f"{unchecked}: {reason}.", later)
    if failure:
        return Finding("fail", f"OpenCode does not load the bridge: {failure}.", "Upgrade Foldline and OpenCode.")
    return Finding("ok", "OpenCode loads the bridge (tried on a private server).")


def check_installation(directory: Path) -> Iterator[Finding]:
    if not (found := places.bridges(directory)):
        yield Finding("fail", "The bridge is not installed.", "Run `foldline install`.")
        return
    path, *spare = found
    stamp = bridge.stamp_of(path) or {}
    python, reinstall = str(stamp["python"]), "foldline install" + (" --project" if stamp["project"] else "")
    for other in spare:
        fix = f"Run `foldline uninstall --project` in {other.parents[2]}."
        yield Finding("warn", f"{other} is a second bridge, which OpenCode refuses.", fix)
    if not Path(python).exists():
        yield Finding("fail", f"The bridge starts the engine with {python}, which is gone.", f"Run `{reinstall}`.")
        return
    if Path(python).parent != Path(sys.executable).parent:
        yield Finding("warn", f"The bridge uses another copy of Foldline ({python}).", f"Run `{reinstall}` to switch.")
    elif stamp["build"] != bridge.build():
        fix = f"It updates itself when its engine next starts. `{reinstall}` does that now."
        yield Finding("note", "The bridge is from another version of Foldline.", fix)
    else:
        yield Finding("ok", f"The bridge is current ({path}).")
    yield check_engine_starts(python)
    yield from _check_running(directory)


def _check_running(directory: Path) -> Iterator[Finding]:
    if not (engines := [engine for engine in live_engines() if engine.reaches(directory)]):
        yield check_bridge_loads()
        yield Finding("note", "No engine is running. OpenCode starts one when it first works in a project.")
        return
    processes = "process " + ", ".join(str(engine.pid) for engine in engines)
    if commands.ping(_PING_SECONDS):
        yield Finding("ok", f"OpenCode has loaded the bridge, and the engine answers ({processes}).")
    else:
        yield Finding("fail", f"The engine runs but does not answer ({processes}).", "Restart OpenCode.")


def check_store() -> Finding:
    if not paths.database().exists():
        return Finding("note", f"OpenCode has no store yet at {paths.database()}. It makes one when it first runs.")
    try:
        open_host().close()
    except StoreBusy as error:
        return Finding("note", str(error))
    except FoldlineError as error:
        return Finding("fail", str(error))
    return Finding("ok", f"OpenCode's store is readable ({paths.database()}).")


def _check_models(directory: Path) -> Iterator[Finding]:
    local = load_settings(directory, reads_project_config(directory)).settings.local
    models = sorted(known_models(), key=lambda model: model.key)
    if unlimited := [model.key for model in models if model.assumed]:
        fix = 'In opencode.json, give each model its real window: "limit": { "context": 32768, "output": 4096 }.'
        yield Finding("warn", f"No context limit is known for {_some(unlimited)}, so one is assumed.", fix)
    if unlisted := [model.key for model in models if model.loopback and not describe(model, local).local]:
        listing = f'"localModels": {{ "models": ["{unlisted[0].partition("/")[0]}/*"] }}'
        fix = f"Unless that is a proxy for a hosted model, add {listing} to compress.jsonc."
        yield Finding("note", f"Served from this machine, but not under localModels: {_some(unlisted)}.", fix)


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
