"""What Foldline did to a session, one appended line each.

A mark names the newest row at its time. An undo deletes that row and a fork does or does not copy it, which is all
that it takes for a session to have exactly the marks that it had then.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from foldline.core.disk import paths, records
from foldline.core.disk.files import append_privately
from foldline.core.errors import FoldlineError
from foldline.core.host.opencode2.store import Database, SessionInfo
from foldline.core.policy.overrides import Overrides

MarkKind = Literal["prune", "guard", "cut", "pin", "unpin", "restore", "copy", "drop", "policy"]


@dataclass(frozen=True, slots=True)
class Mark:
    kind: MarkKind
    seq: int  # for a pin, the row that it pins, so that it lasts as long as that does
    step: int
    time: float
    ref: str = ""  # for a cut, its `Change`
    through: int = 0
    clips: dict[str, int] = field(default_factory=dict)
    freed: int = 0
    reason: str = ""
    overrides: Overrides | None = None
    forks: tuple[str, ...] | None = None  # of the session, made before this mark. None where that is not known

    def precedes(self, fork: SessionInfo) -> bool:
        """The clock may have stepped between the two, so it decides only where nothing else can."""
        return self.time <= fork.created if self.forks is None else fork.id not in self.forks


def sessions_dir() -> Path:
    return paths.store_dir("sessions")


def journal_path(session: str) -> Path:
    return sessions_dir() / f"{session}.jsonl"


class Journal:
    def __init__(self, database: Database, session: str) -> None:
        self._database, self._session = database, session
        self.path = journal_path(session)
        self.marks: list[Mark] = []
        self.problem = ""
        self._offset = 0
        self._torn = self._too_new = False
        self._unwritten: list[Mark] = []
        self.advance()
        if self._torn:
            self.problem = str(records.Damaged(self.path))

    @classmethod
    def of(cls, database: Database, info: SessionInfo) -> "Journal":
        """A fork with no marks of its own starts with those that its parent had at that point."""
        journal = cls(database, info.id)
        if info.fork_of and journal.is_new:
            parent, last = database.find_session(info.fork_of), database.forked_at(info)
            marks = (cls.of(database, parent) if parent else cls(database, info.fork_of)).marks
            journal.inherit([m for m in marks if m.precedes(info) and (m.seq <= last or m.kind == "policy")])
        return journal

    @property
    def is_new(self) -> bool:
        return not self.marks and not self._offset and not self._torn

    def inherit(self, marks: Sequence[Mark]) -> None:
        """They count at once, and are written with the next marks."""
        self.marks += marks
        self._unwritten += marks

    def advance(self) -> bool:
        """Reads the new lines, and says whether there were any."""
        size = stamp[1] if (stamp := records.stamp(self.path)) else 0
        if size < self._offset:  # cut short or removed: what is in memory goes back in with the next marks
            self._offset, self._torn, self._unwritten = size, bool(size), list(self.marks)
            self.problem = str(records.Damaged(self.path)) if size else ""
        if size == self._offset:
            return False
        try:
            with self.path.open("rb") as file:
                file.seek(self._offset)
                *lines, rest = file.read().split(b"\n")
        except OSError as error:
            self.problem = f"Cannot read {self.path}: {error.strerror}."
            return False
        self._offset += sum(len(line) + 1 for line in lines)
        self._torn = bool(rest)
        if lines and not self._too_new:
            # Another process has written what a fork inherits, or what this one could not.
            del self.marks[len(self.marks) - len(self._unwritten) :]
            self._unwritten = []
        for line in filter(None, lines):
            self._read(line)
        return bool(lines)

    def _read(self, line: bytes) -> None:
        try:
            self.marks.append(records.decode(line, Mark, self.path))
        except records.Unreadable as error:
            self.problem = str(error)
            self._too_new |= isinstance(error, records.TooNew)

    def _forks(self) -> tuple[str, ...] | None:
        with suppress(FoldlineError):
            forks = self._database.all("SELECT id FROM session_v2 WHERE fork_session_id = ?", self._session)
            return tuple(fork for (fork,) in forks)
        return None

    def append(self, marks: Sequence[Mark]) -> None:
        """The marks count at once. If the file cannot take them now, they are written with the next ones."""
        forks = self._forks() if marks else None
        marks = [replace(mark, forks=forks) for mark in marks]
        self.marks += marks
        self._unwritten += marks
        if self._too_new or not self._unwritten:
            return
        lines = b"".join(map(records.encode, self._unwritten))
        try:
            append_privately(self.path, b"\n" * self._torn + lines)
        except OSError:
            self._torn = True
            raise
        self.advance()
