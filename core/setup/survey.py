"""Which versions of OpenCode are on this machine."""

from contextlib import suppress
from dataclasses import dataclass

from foldline.core.disk import paths
from foldline.core.host import versions
from foldline.core.host.api import StoreBusy
from foldline.core.host.installation import probe
from foldline.core.state import stores
from foldline.core.state.engines import live_engines


@dataclass(frozen=True, slots=True)
class Found:
    """An OpenCode on the PATH, or one that runs an engine."""

    version: str  # empty if it did not tell
    major: int | None
    binary: str = ""


@dataclass(frozen=True, slots=True)
class Survey:
    programs: tuple[Found, ...]
    running: tuple[Found, ...]
    stored: tuple[int, ...]  # the versions that have tables in the store, the newest first

    @property
    def majors(self) -> set[int]:
        return {found.major for found in (*self.programs, *self.running) if found.major}.union(self.stored)

    @property
    def only_1(self) -> bool:
        """Then no config needs an edit: on 1.x the bridge switches native compaction off in memory."""
        return self.majors == {1}


def survey() -> Survey:
    told = {binary: probe.opencode_version(binary) or "" for binary in probe.find_programs()}
    programs = tuple(Found(version, versions.major_of(version), binary) for binary, version in told.items())
    stored: tuple[int, ...] = ()
    with suppress(StoreBusy):  # the check of the store says so
        stored = stores.majors_of(paths.database())
    return Survey(programs, running(), stored)


def running() -> tuple[Found, ...]:
    return tuple(
        Found(engine.opencode_version, major) for major in paths.MAJORS for engine in live_engines(major=major)
    )
