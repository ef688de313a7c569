"""Searches what is hidden from the model, as the model's own `recall` tool does."""

import asyncio
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input

from foldline.app.pane import queries
from foldline.app.pane.screens.base import key
from foldline.app.pane.screens.item_list import ItemListScreen
from foldline.core.errors import FoldlineError
from foldline.core.search.recall import MAX_QUERY
from foldline.widgets.field import Field
from foldline.widgets.items import Items
from foldline.widgets.lines import BLANK, line, muted, set_titles
from foldline.widgets.work import restart

_TYPING_PAUSE = 0.15  # seconds without typing before a search starts
_EMPTY_QUERY_HINT = "Pruned, clipped and folded text."


class Search(ItemListScreen):
    AUTO_FOCUS = "Field"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("slash", "app.focus('query')", "Search", "Change the search"),
        Binding("down", "results", show=False),
    ]

    def body(self) -> ComposeResult:
        field = Field(placeholder="A file name, an error, a ref", max_length=MAX_QUERY, id="query", classes="panel")
        field.border_title = "Search"
        yield field
        yield Items(classes="panel")

    def on_mount(self) -> None:
        self.items.set_row_height(2)
        restart(self, self._find)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("open", "pin", "restore") or self.focused is self.items

    def on_input_changed(self) -> None:
        restart(self, self._find)

    def on_input_submitted(self) -> None:
        self.action_results()

    def action_results(self) -> None:
        self.set_focus(self.items)

    async def _find(self) -> None:
        query = self.query_one(Input).value.strip()
        rows, placeholder = [], _EMPTY_QUERY_HINT
        if query:
            await asyncio.sleep(_TYPING_PAUSE)
            try:
                rows = await self.pane.feed.query_session(self.session, queries.matches, query)
                placeholder = "Nothing hidden matches."
            except FoldlineError as error:
                placeholder = str(error)
        self.items.words = query.lower().split()
        self.items.show(rows, placeholder)
        self.items.action_first()
        set_titles(self.items, line("Hidden from the model"), muted(f"{len(rows)} found") if rows else BLANK)
