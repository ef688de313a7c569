"""Single lines of styled text. A narrow pane drops whole pieces of them, and never wraps."""

from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter
from typing import Generic, TypeVar

from textual.content import Content
from textual.widget import Widget

MUTED = "$foreground 60%"
FAINT = "$foreground 28%"
ESTIMATE = "italic"
BLANK = Content()
DOT = Content.styled(" · ", FAINT)

T = TypeVar("T")
Piece = str | Content | tuple[str, str]


def line(*pieces: Piece) -> Content:
    """No piece is ever read as markup."""
    return Content.assemble(*pieces)


def runs(cells: Iterable[tuple[str, str]]) -> Content:
    """Characters with a style each. Neighbours share a span, which is much cheaper to draw."""
    return line(*(("".join(text for text, _ in run), style) for style, run in groupby(cells, key=itemgetter(1))))


def muted(text: str) -> Content:
    return Content.styled(text, MUTED)


def fit(content: Content, width: int) -> Content:
    """Exactly `width` cells."""
    return content.truncate(width, ellipsis=True, pad=True) if width > 0 else BLANK


def spread(left: Content, right: Content, width: int) -> Content:
    """One at each end. `left` gives way."""
    return line(fit(left, width - right.cell_length - 1), " ", right) if right else fit(left, width)


def leading(pieces: Iterable[Content], width: int, separator: Content = DOT) -> Content:
    """The first of `pieces`, and as many of the next as fit whole."""
    first, *rest = [piece for piece in pieces if piece] or [BLANK]
    for piece in rest:
        if first.cell_length + separator.cell_length + piece.cell_length > width:
            break
        first = line(first, separator, piece)
    return first


def widest(width: int, *choices: Content) -> Content:
    """The first that fits, or else the last."""
    return next((choice for choice in choices if choice.cell_length <= width), choices[-1])


def meter(share: float, width: int, style: str) -> Content:
    filled = round(min(max(share, 0), 1) * width)
    return line(("━" * filled, style), ("┄" * (width - filled), FAINT))


def fill_style(share: float) -> str:
    """For a share of the way to the fold."""
    return "$error" if share >= 1 else "$warning" if share >= 0.8 else "$success"


def entitle(widget: Widget, title: Content, subtitle: Content = BLANK) -> None:
    """Setting a border's title repaints the whole widget, so this leaves an unchanged one alone."""
    if widget.border_title != (title.markup or None):
        widget.border_title = title or None
    if widget.border_subtitle != (subtitle.markup or None):
        widget.border_subtitle = subtitle or None


class Lines(Widget, Generic[T]):
    """Draws one value, and repaints only when that changes."""

    value: T | None = None

    def show(self, value: T) -> None:
        if value != self.value:
            self.value = value
            self._lay_out()

    def on_resize(self) -> None:
        self._lay_out()

    def _lay_out(self) -> None:
        if self.value is not None:
            self.decorate(self.value, self.size.width)
            self.refresh()

    def render(self) -> Content:
        width, height = self.size
        drawn = self.draw(self.value, width, height) if self.value is not None and width and height else ()
        return Content("\n").join(fit(content, width) for content in drawn)

    def decorate(self, value: T, width: int) -> None:
        """Sets all that is not drawn by `draw`, such as the border's titles."""

    def draw(self, value: T, width: int, height: int) -> Iterable[Content]:
        raise NotImplementedError
