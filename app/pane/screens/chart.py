"""The chart at full size, and beneath it the reason for each prune and each action of the guard."""

from textual.app import ComposeResult

from foldline.app.pane import present
from foldline.app.pane.reader import Missing, Snapshot
from foldline.app.pane.screens.base import DetailScreen
from foldline.widgets.chart import Chart
from foldline.widgets.page import Page, Prose


class ChartScreen(DetailScreen):
    def body(self) -> ComposeResult:
        yield Chart(classes="panel")
        page = Page(classes="panel")
        page.border_title = "Prunes and the guard"
        yield page

    def show(self, state: Snapshot | Missing) -> None:
        super().show(state)
        if isinstance(state, Snapshot) and state.course:
            self.query_one(Chart).show(present.plot(state.view, state.course))
            self.query_one(Page).show(Prose(present.trims(state.course), markdown=True))
