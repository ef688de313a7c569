"""Long text, laid out away from the event loop and drawn line by line."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from foldline.widgets.work import in_thread, restart


@dataclass(frozen=True, slots=True)
class Prose:
    text: str
    markdown: bool = False
    words: tuple[str, ...] = ()  # to highlight
    at: int = 0  # the character to scroll to


class Page(ScrollView, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j,down", "scroll_down", "Down", show=False),
        Binding("k,up", "scroll_up", "Up", show=False),
        Binding("g,home", "scroll_home", "Top", show=False),
        Binding("G,end", "scroll_end", "Bottom", show=False),
    ]

    prose = Prose("")
    _strips: tuple[Strip, ...] = ()
    _layout_inputs: tuple[Prose, int, str] | None = None
    _scrolled_for: Prose | None = None

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.on_resize())

    def show(self, prose: Prose) -> None:
        self.prose = prose
        self.on_resize()

    @property
    def _text_width(self) -> int:
        return self.scrollable_content_region.width - 1

    def on_resize(self) -> None:
        inputs = self.prose, self._text_width, self.app.theme
        if inputs != self._layout_inputs and self._text_width > 0:
            self._layout_inputs = inputs
            self.call_after_refresh(restart, self, self._lay_out)

    async def _lay_out(self) -> None:
        prose, width = self.prose, max(self._text_width, 1)
        self._strips, line = await in_thread(self, partial(_typeset, prose, width, self.app.theme_variables))
        self.virtual_size = Size(0, len(self._strips))
        if prose != self._scrolled_for:
            self._scrolled_for = prose
            self.scroll_to(y=max(line - 2, 0), animate=False)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        index, width, style = y + self.scroll_offset.y, self.size.width, self.rich_style
        strip = self._strips[index] if index < len(self._strips) else Strip([])
        return strip.apply_style(style).adjust_cell_length(width, style)


def _typeset(prose: Prose, width: int, colors: dict[str, str]) -> tuple[tuple[Strip, ...], int]:
    """The lines to draw, and the index of the one that holds `prose.at`."""
    if not prose.text:
        return (), 0
    from foldline.widgets import typeset  # slow to import, and first paint does not need it

    if prose.markdown:
        return typeset.markdown(prose.text, width, colors), 0
    start = prose.text.rfind("\n", 0, max(prose.at, 0)) + 1
    above = typeset.plain(prose.text[: start - 1], prose.words, width, colors) if start else ()
    line = len(above) + max(prose.at - start, 0) // width
    return above + typeset.plain(prose.text[start:], prose.words, width, colors), line
