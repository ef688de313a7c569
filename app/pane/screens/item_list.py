"""What the inspector, the search and an open block share: a list of items that follows the session."""

from typing import ClassVar

from textual import on
from textual.binding import BindingType

from foldline.app.pane import queries
from foldline.app.pane.reader import Missing, Snapshot
from foldline.app.pane.screens.base import key
from foldline.app.pane.screens.original import ItemScreen, OriginalScreen
from foldline.core.errors import FoldlineError
from foldline.widgets.items import ItemRow, Items
from foldline.widgets.work import restart


class ItemListScreen(ItemScreen):
    BINDINGS: ClassVar[list[BindingType]] = [key("enter", "open", "Open", "Read its original text")]

    _loaded_version: object = None

    @property
    def items(self) -> Items:
        return self.query_one(Items)

    @property
    def item(self) -> ItemRow | None:
        return self.items.current

    def show(self, state: Snapshot | Missing) -> None:
        super().show(state)
        if isinstance(state, Snapshot) and not state.stale:
            version = state.revision, state.view.step, state.view.figures.tokens
            if version != self._loaded_version:
                self._loaded_version = version
                restart(self, self._reload_or_show_error)

    async def _reload_or_show_error(self) -> None:
        try:
            await self.reload()
        except FoldlineError as error:
            self._loaded_version = None
            self.show_error(error)

    async def reload(self) -> None:
        """Runs when the session has changed. By default it keeps the items and updates their statuses."""
        rows = self.items.rows
        updated = await self.pane.feed.query_session(self.session, queries.with_statuses, rows)
        if rows and rows is self.items.rows:
            self.items.show(updated)

    @on(Items.Opened)
    async def action_open(self) -> None:
        if item := self.item:
            await self.app.push_screen(OriginalScreen(self.session, item, self.items.words))
