"""What the inspector, the search and an open block share: a list of items that follows the session."""

from typing import ClassVar

from textual import on
from textual.binding import BindingType

from foldline.app.pane import queries
from foldline.app.pane.reader import Missing, Snapshot
from foldline.app.pane.screens.base import key
from foldline.app.pane.screens.original import OnItem, OriginalScreen
from foldline.core.errors import FoldlineError
from foldline.widgets.items import Items, Listed
from foldline.widgets.work import restart


class Listing(OnItem):
    BINDINGS: ClassVar[list[BindingType]] = [key("enter", "open", "Open", "Read its original text")]

    _loaded: object = None

    @property
    def items(self) -> Items:
        return self.query_one(Items)

    @property
    def item(self) -> Listed | None:
        return self.items.current

    def show(self, state: Snapshot | Missing) -> None:
        super().show(state)
        if isinstance(state, Snapshot) and not state.stale:
            version = state.revision, state.view.step, state.view.figures.tokens
            if version != self._loaded:
                self._loaded = version
                restart(self, self._reload_or_say_why)

    async def _reload_or_say_why(self) -> None:
        try:
            await self.reload()
        except FoldlineError as error:
            self._loaded = None
            self.fail(error)

    async def reload(self) -> None:
        rows = self.items.rows
        marked = await self.pane.feed.query_session(self.session, queries.with_statuses, rows)
        if rows and rows is self.items.rows:
            self.items.show(marked)

    @on(Items.Opened)
    async def action_open(self) -> None:
        if item := self.item:
            await self.app.push_screen(OriginalScreen(self.session, item, self.items.words))
