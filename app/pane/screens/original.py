"""The stored text of one message or output, and the keys that give it back to the model."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType

from foldline.app.pane.screens.base import DetailScreen, key
from foldline.core.errors import FoldlineError
from foldline.core.policy.wording import one_line
from foldline.core.search.recall import original_of
from foldline.core.state.commands import Command
from foldline.widgets.items import ItemRow
from foldline.widgets.lines import line, muted, set_titles
from foldline.widgets.page import Page, Prose
from foldline.widgets.work import restart


class ItemScreen(DetailScreen):
    """A screen whose current item, a message or an output, can be pinned or restored."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("p", "pin", "Pin", "Keep it verbatim through prunes and folds, or release it"),
        key("r", "restore", "Restore", "Show it to the model again"),
    ]

    @property
    def item(self) -> ItemRow | None:
        raise NotImplementedError

    async def action_pin(self) -> None:
        if (item := self.item) and (snapshot := self.pane.snapshot):
            await self.pane.confirm(
                Command(self.session, "unpin" if item.ref in snapshot.pinned else "pin", ref=item.ref)
            )

    async def action_restore(self) -> None:
        if item := self.item:
            await self.pane.confirm(Command(self.session, "restore", ref=item.ref))


class OriginalScreen(ItemScreen):
    BINDINGS: ClassVar[list[BindingType]] = [key("y", "copy", "Copy", "Copy the text")]

    def __init__(self, session: str, item: ItemRow, words: Sequence[str] = ()) -> None:
        super().__init__(session)
        self._item, self._words = item, tuple(words)

    @property
    def item(self) -> ItemRow:
        return self._item

    def body(self) -> ComposeResult:
        yield Page(classes="panel")

    def on_mount(self) -> None:
        restart(self, self._load)

    async def _load(self) -> None:
        page, item = self.query_one(Page), self.item
        try:
            original = await self.pane.feed.query_session(self.session, original_of, item.ref)
        except FoldlineError as error:
            page.show(Prose(str(error)))
            return
        set_titles(page, line(one_line(original.heading, 200)), muted(f"{len(original.text):,} characters"))
        page.show(Prose(original.text, original.source == "block", self._words, item.at))

    def action_copy(self) -> None:
        self.copy(self.query_one(Page).prose.text, self.item.ref)
