"""A list with a cursor. Only the visible lines are drawn, so a long list is as quick as a short one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.visual import Visual

from foldline.widgets.lines import BLANK, fit, line, muted

T = TypeVar("T")


class Rows(ScrollView, Generic[T], can_focus=True):
    # With priority, keys that arrive in a burst act in the order that they were typed.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j,down", "move(1)", "Down", show=False, priority=True),
        Binding("k,up", "move(-1)", "Up", show=False, priority=True),
        Binding("g,home", "first", "First", show=False, priority=True),
        Binding("G,end", "last", "Last", show=False, priority=True),
        Binding("pagedown", "page(1)", "Page down", show=False, priority=True),
        Binding("pageup", "page(-1)", "Page up", show=False, priority=True),
    ]

    class Moved(Message):
        """The cursor or the visible rows have changed."""

    @dataclass
    class Opened(Message):
        """The user clicked the row that the cursor was on."""

    rows: Sequence[T] = ()
    cursor = 0
    row_height = 1
    placeholder = ""

    def draw(self, index: int, width: int) -> Sequence[Content]:
        raise NotImplementedError

    def key(self, row: T) -> Any:
        """Identifies `row`, so that the cursor stays on it when the list changes."""
        return row

    def selectable(self, row: T) -> bool:
        return True

    def marked(self, index: int) -> bool:
        return index == self.cursor

    @property
    def current(self) -> T | None:
        return self.rows[self.cursor] if self.rows and self.selectable(self.rows[self.cursor]) else None

    @property
    def visible_rows(self) -> Sequence[T]:
        top = self.scroll_offset.y
        return self.rows[top // self.row_height : (top + self.size.height) // self.row_height + 1]

    def show(self, rows: Sequence[T], placeholder: str = "") -> None:
        if (rows, placeholder) == (self.rows, self.placeholder):
            return
        cursor_key = None if self.current is None else self.key(self.current)
        self.rows, self.placeholder = rows, placeholder
        self._update_height()
        found = (index for index, row in enumerate(rows) if self.key(row) == cursor_key)
        self._place_cursor(self.cursor if cursor_key is None else next(found, self.cursor), -1)

    def set_row_height(self, height: int) -> None:
        if height != self.row_height:
            self.row_height = height
            self._update_height()
            self.refresh()

    def _update_height(self) -> None:
        self.virtual_size = Size(0, len(self.rows) * self.row_height)

    def _place_cursor(self, index: int, direction: int) -> None:
        """Puts the cursor on the selectable row nearest to `index`, looking first in `direction`."""
        index = max(min(index, len(self.rows) - 1), 0)
        after, before = range(index, len(self.rows)), range(min(index, len(self.rows) - 1), -1, -1)
        ways = (after, before) if direction > 0 else (before, after)
        self.cursor = next((at for way in ways for at in way if self.selectable(self.rows[at])), 0)
        self.refresh()
        self.post_message(self.Moved())

    def go_to(self, index: int, direction: int = 1) -> None:
        self._place_cursor(index, direction)
        # Scroll to `index` too, or unselectable rows at either end of the list would never come into view.
        for row in (max(min(index, len(self.rows) - 1), 0), self.cursor):
            region = Region(0, row * self.row_height, 1, self.row_height)
            self.scroll_to_region(region, animate=False, immediate=True, x_axis=False)

    def action_move(self, by: int) -> None:
        self.go_to(self.cursor + by, by)

    def action_page(self, by: int) -> None:
        self.action_move(by * max(self.size.height // self.row_height - 1, 1))

    def action_first(self) -> None:
        self.go_to(0)

    def action_last(self) -> None:
        self.go_to(len(self.rows), -1)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.post_message(self.Moved())

    def on_resize(self) -> None:
        self.post_message(self.Moved())

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is None:
            return
        index = (offset.y + self.scroll_offset.y) // self.row_height
        if index < len(self.rows) and self.selectable(self.rows[index]):
            if index == self.cursor:
                self.post_message(self.Opened())
            self.go_to(index)

    def render_line(self, y: int) -> Strip:
        width = self.scrollable_content_region.width
        index, part = divmod(y + self.scroll_offset.y, self.row_height)
        content = muted(f" {self.placeholder}") if y == 0 and not self.rows else BLANK
        if index < len(self.rows):
            marked = self.current is not None and self.marked(index)
            gutter = ("▌" if index == self.cursor else "┆") if marked else " "
            content = line((gutter, "$accent"), fit(self.draw(index, width - 2)[part], width - 2), " ")
            if marked:
                content = content.stylize_before("on $primary 20%" if index == self.cursor else "on $primary 11%")
        strips = Visual.to_strips(self, fit(content, width), width, 1, self.visual_style, pad=True)
        return strips[0] if strips else Strip.blank(width, self.rich_style)
