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
    """Joins `pieces` without parsing markup, so text from a session is safe to pass."""
    return Content.assemble(*pieces)


def merge_cells(cells: Iterable[tuple[str, str]]) -> Content:
    """Joins (character, style) pairs. Neighbours of one style share a span, which is much cheaper to draw."""
    return line(*(("".join(text for text, _ in run), style) for style, run in groupby(cells, key=itemgetter(1))))


def muted(text: str) -> Content:
    return Content.styled(text, MUTED)


def fit(content: Content, width: int) -> Content:
    """Pads or truncates `content` to exactly `width` cells."""
    return content.truncate(width, ellipsis=True, pad=True) if width > 0 else BLANK


def spread(left: Content, right: Content, width: int) -> Content:
    """Puts `left` and `right` at the two ends of a line, and truncates `left` if both do not fit."""
    return line(fit(left, width - right.cell_length - 1), " ", right) if right else fit(left, width)


def join_fitting(pieces: Iterable[Content], width: int, separator: Content = DOT) -> Content:
    """Joins as many of `pieces` as fit whole in `width`, and always keeps the first."""
    first, *rest = [piece for piece in pieces if piece] or [BLANK]
    for piece in rest:
        if first.cell_length + separator.cell_length + piece.cell_length > width:
            break
        first = line(first, separator, piece)
    return first


def first_that_fits(width: int, *choices: Content) -> Content:
    """The first of `choices` that fits in `width`, or else the last."""
    return next((choice for choice in choices if choice.cell_length <= width), choices[-1])


def meter(share: float, width: int, style: str) -> Content:
    filled = round(min(max(share, 0), 1) * width)
    return line(("━" * filled, style), ("┄" * (width - filled), FAINT))


def fill_style(share: float) -> str:
    """The colour for a context of this size, where a `share` of 1 means that a fold is due."""
    return "$error" if share >= 1 else "$warning" if share >= 0.8 else "$success"


def set_titles(widget: Widget, title: Content, subtitle: Content = BLANK) -> None:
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
        """Updates the parts that `draw` does not cover, such as the border's titles."""

    def draw(self, value: T, width: int, height: int) -> Iterable[Content]:
        raise NotImplementedError
