"""Checks each link from OpenCode to the engine."""

import sys
from collections.abc import Iterator
from pathlib import Path

from foldline.core.disk import paths
from foldline.core.errors import FoldlineError
from foldline.core.host import bridge, versions
from foldline.core.host.api import StoreBusy
from foldline.core.host.connect import open_host
from foldline.core.host.installation import load_failure, probe
from foldline.core.policy.model import describe
from foldline.core.settings.load import load_settings
from foldline.core.setup import config_checks, places
from foldline.core.setup.finding import Finding, Level
from foldline.core.setup.survey import Survey, survey
from foldline.core.state import commands, stores
from foldline.core.state.engines import live_engines, reads_project_config
from foldline.core.state.models import known_models

_PING_SECONDS = 5
RESTART = "Restart OpenCode 1.x if it is running, since it loads plugins only when it starts."


def look_around(directory: Path) -> tuple[Survey, list[Finding]]:
    """Settles which store and version the other checks look at, and says so where there is a choice."""
    findings = []
    try:
        stores.choose(directory)
    except stores.InMemory as error:
        fix = "Until you unset it, OpenCode's own compaction manages the sessions."
        findings.append(Finding("warn", str(error), fix))
    except stores.Ambiguous as error:
        paths.use_database(error.store, (*stores.majors_of(error.store), paths.MAJORS[0])[0])
        findings.append(Finding("note", str(error), f"These checks are of {error.store.name}."))
    found = survey()
    if not found.stored and found.only_1:
        paths.use_database(paths.database(), 1)
    if len(found.stored) > 1:
        [other] = set(found.stored) - {paths.major()}
        text = f"The store has sessions of both versions. These checks are of {versions.NAMES[paths.major()]}."
        findings.append(Finding("note", text, f"For {versions.NAMES[other]}, set {paths.MAJOR_VARIABLE}={other}."))
    elif found.stored == (1,) and 2 in found.majors:
        findings.append(Finding("note", "OpenCode 2 has not run yet. It copies the sessions of 1.x when it does."))
    return found, findings


def check_opencode(found: Survey) -> list[Finding]:
    """Fails only if every version that is known is too old for the bridge."""
    known = dict.fromkeys(one.version for one in (*found.running, *found.programs) if one.version)
    if not known:
        reason = f"{found.programs[0].binary} did not tell it" if found.programs else "`opencode` is not on the PATH"
        return [Finding("note", f"OpenCode's version could not be checked: {reason}.")]
    level: Level = "fail" if all(map(versions.too_old, known)) else "warn"
    return [
        Finding(level, problem, "Run `opencode upgrade`, and restart it.")
        if (problem := versions.too_old(version))
        else Finding("ok", f"OpenCode {version}.")
        for version in known
    ]


def check_compaction(directory: Path, found: Survey) -> Iterator[Finding]:
    if found.only_1:
        yield Finding("ok", "OpenCode 1.x needs no config: the bridge switches native auto-compaction off as it runs.")
    else:
        yield from config_checks.check_native_compaction(directory)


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


def check_bridge_loads(found: Survey) -> Iterator[Finding]:
    if not found.programs:
        yield _unchecked("`opencode` is not on the PATH")
    usable = {program.version: program for program in found.programs if not versions.too_old(program.version)}
    for program in usable.values():
        name = f"OpenCode {program.version}" if len(usable) > 1 else "OpenCode"
        try:
            failure = load_failure(program.binary, program.major or paths.major())
        except probe.Inconclusive as reason:
            yield _unchecked(str(reason))
            continue
        if failure:
            yield Finding("fail", f"{name} does not load the bridge: {failure}.", "Upgrade Foldline and OpenCode.")
        else:
            yield Finding("ok", f"{name} loads the bridge (tried in throwaway directories).")


def _unchecked(reason: str) -> Finding:
    later = "Send a prompt in OpenCode, then run `foldline doctor`."
    return Finding("note", f"Could not check that OpenCode loads the bridge: {reason}.", later)


def check_installation(directory: Path, found: Survey) -> Iterator[Finding]:
    if not (bridges := places.bridges(directory)):
        yield Finding("fail", "The bridge is not installed.", "Run `foldline install`.")
        return
    path, *spare = bridges
    stamp = bridge.stamp_of(path) or {}
    python, reinstall = str(stamp["python"]), "foldline install" + (" --project" if stamp["project"] else "")
    for other in spare:
        fix = f"Run `foldline uninstall --project` in {other.parents[2]}."
        yield Finding("warn", f"{other} is a second bridge, and only one is needed.", fix)
    if not Path(python).exists():
        yield Finding("fail", f"The bridge starts the engine with {python}, which is gone.", f"Run `{reinstall}`.")
        return
    if Path(python).parent != Path(sys.executable).parent:
        yield Finding("warn", f"The bridge uses another copy of Foldline ({python}).", f"Run `{reinstall}` to switch.")
    elif stamp["build"] != bridge.build():
        fix = f"It updates itself when its engine next starts. `{reinstall}` does that now."
        fix += f" {RESTART}" if paths.major() == 1 else ""
        yield Finding("note", "The bridge is from another version of Foldline.", fix)
    else:
        yield Finding("ok", f"The bridge is current ({path}).")
    yield check_engine_starts(python)
    yield from _check_running(directory, found)


def _check_running(directory: Path, found: Survey) -> Iterator[Finding]:
    if not (engines := [engine for engine in live_engines() if engine.reaches(directory)]):
        yield from check_bridge_loads(found)
        fix = RESTART if paths.major() == 1 else ""
        yield Finding("note", "No engine is running. OpenCode starts one when it first works in a project.", fix)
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
