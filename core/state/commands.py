"""Commands are files. One moves from `queued` to `running` by a rename, which only one process can win."""

import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from foldline.core.disk import paths, records
from foldline.core.disk.files import private_dir
from foldline.core.errors import FoldlineError
from foldline.core.state import engines

Verb = Literal["fold", "squash", "auto", "pin", "unpin", "restore", "prune", "edit", "unsquash", "unfold", "ping"]
Stage = Literal["queued", "running", "done", "failed"]

MAX_INSTRUCTION = 8_000
NO_ENGINE = "No running OpenCode has Foldline's bridge loaded. Open OpenCode in this project, or run `foldline doctor`."
_CLAIM_SECONDS = 5
_NAME = re.compile(r"[0-9]{20}-\w+\.json")
_FOLDERS = ("queued", "running", "finished")


def _ids() -> list[str]:
    """Of all commands, oldest first."""
    names: list[str] = []
    for folder in _FOLDERS:
        with suppress(OSError):
            names += os.listdir(commands_dir(folder))  # noqa: PTH208
    return sorted({name.removesuffix(".json") for name in names if _NAME.fullmatch(name)})


def _next_id() -> str:
    """Commands run in the order of their ids, so a new one is the highest even if the clock has gone back."""
    newest = max((int(name[:20]) for name in _ids()), default=0)
    return f"{max(time.time_ns(), newest + 1):020}-{os.urandom(3).hex()}"


@dataclass(frozen=True, slots=True)
class Command:
    session: str
    action: Verb
    text: str = ""  # an instruction, policy words, or an edited summary
    blocks: tuple[str, ...] = ()  # the ids of the blocks that the user saw, so that a stale command is refused
    ref: str = ""
    id: str = field(default_factory=_next_id)
    time: float = field(default_factory=time.time)
    stage: Stage = "queued"
    message: str = ""  # the outcome, or why it failed
    uptime: float = 0  # when it was queued, on the system's clock that never steps

    @property
    def age(self) -> float:
        """In seconds. The time of day counts only where the uptime cannot, as after a restart of the machine."""
        now = time.monotonic()
        return now - self.uptime if 0 < self.uptime <= now else time.time() - self.time

    @property
    def needs_model(self) -> bool:
        return self.action in ("fold", "squash")

    @property
    def finished(self) -> bool:
        return self.stage in ("done", "failed")


def commands_dir(folder: str = "") -> Path:
    return paths.store_dir("commands", folder)


def _path(folder: str, command: str) -> Path:
    return commands_dir(folder) / f"{command}.json"


def submit(command: Command, directory: Path | None = None) -> Command:
    """Queues it. One that needs the model fails at once if no OpenCode can take a session in `directory`."""
    if command.needs_model and directory and not engines.connected(directory):
        raise FoldlineError(NO_ENGINE)
    # The first gives the block a new id, so this one would be refused when its user is no longer looking.
    if any(other.session == command.session and {*other.blocks} & {*command.blocks} for other in queued()):
        raise FoldlineError("An earlier change to that block is still waiting. Send a prompt in OpenCode first.")
    command = replace(command, uptime=time.monotonic())
    try:
        records.write(_path("queued", command.id), command)
    except OSError as error:
        raise FoldlineError(f"Cannot write the command to {commands_dir()}: {error.strerror}.") from error
    return command


def queued() -> list[Command]:
    return records.read_all(commands_dir("queued"), Command)


def running() -> list[Command]:
    return [replace(command, stage="running") for command in records.read_all(commands_dir("running"), Command)]


def claim(command: Command) -> bool:
    try:
        private_dir(commands_dir("running"))
        _path("queued", command.id).rename(_path("running", command.id))
    except OSError:
        return False
    return True


def start(command: Command) -> None:
    """Shows a command that came straight from OpenCode beside the others."""
    records.write(_path("running", command.id), command)


def finish(command: Command, stage: Stage, message: str) -> Command:
    finished = replace(command, stage=stage, message=message, text=command.text if command.action == "auto" else "")
    records.write(_path("finished", command.id), finished)
    _path("running", command.id).unlink(missing_ok=True)
    return finished


def look_up(command: str) -> Command | None:
    # In the order that it moves, so that it cannot slip between two reads.
    found = [(folder, records.read(_path(folder, command), Command)) for folder in _FOLDERS]
    for folder, record in reversed(found):
        if record:
            return replace(record, stage="running") if folder == "running" else record
    return None


def recent(session: str, limit: int = 20) -> list[Command]:
    """This session's commands among the newest `limit`, oldest first."""
    found = []
    for name in _ids()[-limit:]:
        try:
            found.append(look_up(name))
        except records.Unreadable:
            continue
    return [command for command in found if command and command.session == session]


def check(command: Command, directory: Path) -> Command:
    """Where it stands now. One that needs the model is failed here if nothing is left to run it."""
    current = look_up(command.id) or command
    if current.finished or not current.needs_model:
        return current
    if current.stage == "queued" and current.age > _CLAIM_SECONDS and claim(current):
        return finish(current, "failed", NO_ENGINE)
    if current.stage == "running" and not engines.connected(directory):
        return finish(current, "failed", "OpenCode stopped before the command was done.")
    return current


def wait(command: Command, directory: Path) -> Command:
    """Until it has finished, or it is plain that it has to wait for the session's next request."""
    patience = time.monotonic() + (_CLAIM_SECONDS if engines.connected(directory) else 0)
    pause = 0.005
    while not (current := check(command, directory)).finished:
        if not current.needs_model and time.monotonic() > patience:
            break
        time.sleep(pause := min(pause * 1.2, 0.1))
    return current


def ping(timeout: float) -> bool:
    """Whether a running engine answers."""
    command = submit(Command("", "ping"))
    deadline = time.monotonic() + timeout
    while not (answer := look_up(command.id) or command).finished and time.monotonic() < deadline:
        time.sleep(0.02)
    for folder in ("queued", "finished"):
        _path(folder, command.id).unlink(missing_ok=True)
    return answer.finished
