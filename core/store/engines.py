"""Which engines are running. Each keeps a file while it lives."""

from dataclasses import dataclass
from pathlib import Path

from foldline.core.store import paths, records


@dataclass(frozen=True, slots=True)
class Presence:
    pid: int
    host: int  # OpenCode's process. While that lives, its bridge restarts an engine that has died
    started: float  # the host's start, which tells it from a later process with the same pid
    build: str
    opencode_version: str
    directories: tuple[str, ...]
    project: bool  # its bridge is installed for one project, so it cannot manage other directories

    def hosts(self, directory: Path) -> bool:
        return any(Path(hosted) == directory for hosted in self.directories)

    def reaches(self, directory: Path) -> bool:
        return not self.project or self.hosts(directory)

    @property
    def path(self) -> Path:
        return engines_dir() / f"{self.host}-{self.build}.json"

    @property
    def alive(self) -> bool:
        return abs(start_time(self.host) - self.started) < 2


def start_time(pid: int) -> float:
    """0 for a process that has ended."""
    import psutil

    try:
        process = psutil.Process(pid)
        return 0 if process.status() == psutil.STATUS_ZOMBIE else process.create_time()
    except psutil.Error:
        return 0


def engines_dir() -> Path:
    return paths.state_dir() / "engines"


def live_engines() -> list[Presence]:
    return [engine for engine in records.read_all(engines_dir(), Presence) if engine.alive]


def connected(directory: Path) -> bool:
    return any(engine.reaches(directory) for engine in live_engines())


def is_running(host: int) -> bool:
    return any(engine.host == host for engine in live_engines())
