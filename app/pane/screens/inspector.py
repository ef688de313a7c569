"""What the model sees, item by item."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from foldline.app.pane import queries
from foldline.app.pane.screens.base import key
from foldline.app.pane.screens.item_list import ItemListScreen
from foldline.app.pane.screens.search import Search
from foldline.core.policy.wording import plural, tokens
from foldline.widgets.items import ItemRow, Items
from foldline.widgets.lines import join_fitting, line, muted, set_titles


class Inspector(ItemListScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("s", "sort", "Sort", "List in order, or the largest first"),
        key("slash", "search", "Search", "Search what is hidden from the model"),
    ]

    _in_order: Sequence[ItemRow] = ()
    _by_size = False

    def body(self) -> ComposeResult:
        yield Items(classes="panel")

    async def reload(self) -> None:
        self._in_order = await self.pane.feed.query_session(self.session, queries.context_items)
        self._show_items()

    def _show_items(self) -> None:
        rows = self._in_order
        self.items.show(sorted(rows, key=lambda row: -row.tokens) if self._by_size else rows, "Nothing yet.")
        total = f"~{tokens(sum(row.tokens for row in rows))} tokens"
        facts = map(muted, ("largest first" if self._by_size else "in order", plural(len(rows), "item"), total))
        set_titles(self.items, line("What the model sees"), join_fitting(facts, self.size.width - 6))

    def action_sort(self) -> None:
        self._by_size = not self._by_size
        self._show_items()
        self.items.action_first()

    async def action_search(self) -> None:
        await self.app.push_screen(Search(self.session))
