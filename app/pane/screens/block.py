"""One block: its summary, and beneath it the steps that it replaced."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container

from foldline.app.pane import queries
from foldline.app.pane.screens.base import key
from foldline.app.pane.screens.item_list import ItemListScreen
from foldline.core.errors import FoldlineError
from foldline.core.policy.wording import one_line
from foldline.widgets.items import Items
from foldline.widgets.lines import line, muted, set_titles
from foldline.widgets.page import Page, Prose
from foldline.widgets.timeline import Folded
from foldline.widgets.work import restart


class BlockScreen(ItemListScreen):
    AUTO_FOCUS = "Page"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "app.focus_next", "Switch", tooltip="Go between the summary and the steps"),
        key("y", "copy", "Copy", "Copy the summary"),
    ]

    def __init__(self, session: str, row: Folded) -> None:
        super().__init__(session)
        self._row = row
        self._loaded_through = max(row.block.first_step - 1, 0)
        self._reading = False

    def body(self) -> ComposeResult:
        with Container(id="board"):
            yield Page(classes="panel")
            yield Items(classes="panel")

    def on_mount(self) -> None:
        row, page = self._row, self.query_one(Page)
        page.show(Prose(row.block.summary, markdown=True))
        set_titles(page, line(f"{row.label} ", one_line(row.block.topic)), row.facts(self.app.size.width - 6))
        set_titles(self.items, line("Original steps ", muted(row.steps)))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("open", "pin", "restore") or self.focused is self.items

    def on_rows_moved(self) -> None:
        """Loads more steps as the list nears its end, since a block can cover thousands."""
        items = self.items
        near_the_end = items.scroll_offset.y + 2 * items.size.height >= len(items.rows)
        if near_the_end and not self._reading and self._loaded_through < self._row.block.last_step:
            self._reading = True
            restart(self, self._read_more)

    async def _read_more(self) -> None:
        try:
            more = await self.pane.feed.query_session(
                self.session, queries.covered_items, self._row.block, self._loaded_through
            )
        except FoldlineError as error:
            self.show_error(error)
        else:
            self._loaded_through += queries.STEPS_AT_ONCE
            self.items.show([*self.items.rows, *more], "OpenCode's store no longer has these steps.")
        self._reading = False

    def action_copy(self) -> None:
        self.copy(self._row.block.summary, f"the summary of {self._row.label}")
