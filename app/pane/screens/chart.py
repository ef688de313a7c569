"""The chart at full size, for a pane too small to keep it in view."""

from textual.app import ComposeResult

from foldline.app.pane import present
from foldline.app.pane.reader import Missing, Snapshot
from foldline.app.pane.screens.base import Detail
from foldline.widgets.chart import Chart


class ChartScreen(Detail):
    def body(self) -> ComposeResult:
        yield Chart(classes="panel")

    def show(self, state: Snapshot | Missing) -> None:
        super().show(state)
        if isinstance(state, Snapshot) and state.course:
            self.query_one(Chart).show(present.plot(state.view, state.course))
