"""Which engines are running. Each keeps a file while it lives."""

from dataclasses import dataclass, field
from pathlib import Path

from foldline.core.disk import paths, records
from foldline.core.host.config import project_config_disabled


@dataclass(frozen=True, slots=True)
class Presence:
    pid: int
    host: int  # OpenCode's process. While that lives, its bridge restarts an engine that has died
    started: float  # the host's `start_time`, which tells it from a later process with the same pid
    build: str
    opencode_version: str
    directories: tuple[str, ...]
    project: bool  # its bridge is installed for one project, so it cannot manage other directories
    skips_project_config: bool = field(default_factory=project_config_disabled)

    def hosts(self, directory: Path) -> bool:
        return any(Path(hosted) == directory for hosted in self.directories)

    def reaches(self, directory: Path) -> bool:
        return not self.project or self.hosts(directory)

    @property
    def path(self) -> Path:
        return engines_dir() / f"{self.host}-{self.build}.json"

    @property
    def alive(self) -> bool:
        return start_time(self.host) == self.started != 0


def start_time(pid: int) -> float:
    """Stands for the moment when a process started, whatever the clock has done since. 0 if it has ended."""
    import psutil

    try:
        process = psutil.Process(pid)
        # psutil hashes a process by its start on a clock that never steps, and offers that in no other way.
        return 0 if process.status() == psutil.STATUS_ZOMBIE else hash(process) % 2**52
    except psutil.Error:
        return 0


def engines_dir(store: Path | None = None, major: int | None = None) -> Path:
    return paths.store_dir("engines", store=store, version=major)


def live_engines(store: Path | None = None, major: int | None = None) -> list[Presence]:
    return [engine for engine in records.read_all(engines_dir(store, major), Presence) if engine.alive]


def connected(directory: Path) -> bool:
    return any(engine.reaches(directory) for engine in live_engines())


def reads_project_config(directory: Path) -> bool:
    """For the pane and the CLI, whose environment may differ from that of the OpenCode that works in `directory`."""
    engines = records.read_all(engines_dir(), Presence)
    skipped = any(engine.skips_project_config and engine.hosts(directory) and engine.alive for engine in engines)
    return not skipped and not project_config_disabled()


def is_running(host: int) -> bool:
    return any(engine.host == host for engine in live_engines())
