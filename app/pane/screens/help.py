"""A dialog that lists the keys of the current screen, generated from its bindings."""

from collections.abc import Sequence
from typing import ClassVar

from rich.style import Style
from rich.table import Column, Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import ActiveBinding, Binding, BindingType
from textual.color import Color
from textual.containers import VerticalScroll
from textual.widgets import Static

from foldline.app.pane.screens.base import Dialog


class Help(Dialog[None]):
    AUTO_FOCUS = "VerticalScroll"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("question_mark,q", "dismiss", show=False),
        Binding("j", "scroll(1)", show=False),
        Binding("k", "scroll(-1)", show=False),
    ]

    def __init__(self, bindings: Sequence[tuple[str, ActiveBinding]]) -> None:
        super().__init__()
        # Actions have a tooltip and come first. The keys that only move the cursor follow.
        self._rows = sorted(bindings, key=lambda row: not row[1].binding.tooltip)

    def compose(self) -> ComposeResult:
        accent = Style(color=Color.parse(self.app.theme_variables["accent"]).rich_color, bold=True)
        table = Table.grid(Column(style=accent, justify="right", no_wrap=True), Column(), padding=(0, 2))
        for keys, active in self._rows:
            table.add_row(Text(keys), Text(active.binding.tooltip or active.binding.description))
        with VerticalScroll(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = "Keys", "esc close"
            yield Static(table)

    def action_scroll(self, by: int) -> None:
        self.query_one(VerticalScroll).scroll_relative(y=by, animate=False)
