"""A session's marks, as a file with one appended line each."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from foldline.core.disk import paths, records
from foldline.core.disk.files import append_privately
from foldline.core.errors import FoldlineError
from foldline.core.host.api import Host, SessionInfo
from foldline.core.policy.marks import Mark, PolicySet

_ANY_MARK: Any = Mark  # msgspec takes a union where the type checker wants a class


def sessions_dir() -> Path:
    return paths.store_dir("sessions")


def journal_path(session: str) -> Path:
    return sessions_dir() / f"{session}.jsonl"


def _precedes(mark: Mark, fork: SessionInfo) -> bool:
    """The clock may have stepped between the two, so it decides only where nothing else can."""
    return mark.time <= fork.created if mark.forks is None else fork.id not in mark.forks


class Journal:
    def __init__(self, host: Host, session: str) -> None:
        self._host, self._session = host, session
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
    def of(cls, host: Host, info: SessionInfo) -> "Journal":
        """A fork with no marks of its own starts with those that its parent had at that point."""
        journal = cls(host, info.id)
        if info.fork_of and journal.is_new:
            parent, last = host.find_session(info.fork_of), host.forked_at(info)
            marks = (cls.of(host, parent) if parent else cls(host, info.fork_of)).marks
            earlier = (mark for mark in marks if _precedes(mark, info))
            journal.inherit([mark for mark in earlier if mark.seq <= last or isinstance(mark, PolicySet)])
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
            self.marks.append(records.decode(line, _ANY_MARK, self.path))
        except records.Unreadable as error:
            self.problem = str(error)
            self._too_new |= isinstance(error, records.TooNew)

    def _forks(self) -> tuple[str, ...] | None:
        with suppress(FoldlineError):
            return tuple(self._host.forks_of(self._session))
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
