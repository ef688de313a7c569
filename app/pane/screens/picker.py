"""Finds a session in any project, and locks the pane to it."""

from contextlib import suppress
from math import inf
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.fuzzy import FuzzySearch
from textual.widgets import Input

from foldline.app.pane import queries
from foldline.app.pane.screens.base import DetailScreen
from foldline.core.errors import FoldlineError
from foldline.core.policy.wording import plural
from foldline.widgets.field import Field
from foldline.widgets.lines import line, muted, set_titles
from foldline.widgets.sessions import SessionRow, Sessions
from foldline.widgets.work import restart

_FUZZY = FuzzySearch()


class Picker(DetailScreen):
    AUTO_FOCUS = "Field"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+f", "follow", "Follow", priority=True, tooltip="Follow OpenCode's active session again"),
        Binding("down", "move(1)", "Down", show=False, priority=True),
        Binding("up", "move(-1)", "Up", show=False, priority=True),
    ]

    def __init__(self, session: str) -> None:
        super().__init__(session)
        self._all: dict[str, SessionRow] = {}
        self._measuring = False

    def body(self) -> ComposeResult:
        field = Field(placeholder="A title or a project", classes="panel")
        field.border_title = "Find"
        yield field
        sessions = Sessions(classes="panel")
        sessions.can_focus = False
        yield sessions

    @property
    def sessions(self) -> Sessions:
        return self.query_one(Sessions)

    def on_mount(self) -> None:
        restart(self, self._load)

    async def _load(self) -> None:
        try:
            rows = await self.pane.feed.aside(queries.offered_sessions, self.session)
        except FoldlineError as error:
            self.sessions.show((), str(error))
        else:
            self._all = {row.id: row for row in rows}
            self.on_input_changed()

    def on_input_changed(self) -> None:
        rows, best = matching(list(self._all.values()), self.query_one(Input).value)
        self.sessions.show(rows, "No session matches." if self._all else "There are no sessions yet.")
        self.sessions.action_first()
        self.sessions.go_to(best)
        set_titles(self.sessions, line("Sessions"), muted(plural(len(rows), "session")))

    def on_rows_moved(self) -> None:
        if not self._measuring:
            self._measuring = True
            restart(self, self._measure)

    async def _measure(self) -> None:
        """Works out the fill of the visible sessions only, since each one has to be loaded for that."""
        with suppress(FoldlineError):
            while row := next((row for row in self.sessions.visible_rows if row.fill is None), None):
                self._all[row.id] = await self.pane.feed.aside(queries.measured, row)
                self.sessions.show([self._all[row.id] for row in self.sessions.rows], self.sessions.placeholder)
        self._measuring = False

    def action_move(self, by: int) -> None:
        self.sessions.action_move(by)

    @on(Input.Submitted)
    @on(Sessions.Opened)
    def _choose(self) -> None:
        if self.is_active and (row := self.sessions.current):
            self.pane.lock(row.id)
            self.dismiss()

    def action_follow(self) -> None:
        self.pane.lock(None)
        self.dismiss()


def matching(rows: list[SessionRow], query: str) -> tuple[list[SessionRow], int]:
    """The matching sessions, best first, and the index of the best one.

    A family is a top-level session with its subagents. It stays together, so a matching subagent shows beneath it.
    """
    if not (words := query.lower().split()):
        return rows, 0
    families: list[list[tuple[float, SessionRow]]] = []
    for row in rows:
        if not row.depth:
            families.append([])
        scores = [_score(word, f"{row.title} {row.project}".lower()) for word in words]
        families[-1].append((inf if row.id == query.strip() else sum(scores) if all(scores) else 0, row))
    families.sort(key=lambda family: -max(score for score, _ in family))
    found = [
        (score, row)
        for family in families
        if any(score for score, _ in family)
        for score, row in family
        if score or not row.depth
    ]
    return [row for _, row in found], max(range(len(found)), key=lambda index: found[index][0], default=0)


def _score(word: str, text: str) -> float:
    """Textual's fuzzy score, or 0 unless `text` has all the letters of `word` in order."""
    if word in text:
        return _FUZZY.match(word, text)[0]
    # For scattered letters `match` tries every combination, which takes seconds over 500 titles. So only the
    # leftmost combination is scored.
    positions, at = [], -1
    for letter in word:
        if (at := text.find(letter, at + 1)) < 0:
            return 0
        positions.append(at)
    return _FUZZY.score(text, positions)
