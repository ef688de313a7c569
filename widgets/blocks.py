"""The timeline, and beneath it the selected block's summary. This divides the height between them."""

import re
from collections.abc import Sequence

from textual.app import ComposeResult
from textual.widget import Widget

from foldline.core.policy.wording import one_line, plural
from foldline.widgets.lines import BLANK, line, muted, set_titles
from foldline.widgets.page import Page, Prose
from foldline.widgets.timeline import Folded, Timeline, TimelineRow

_HEADING = re.compile(r"^#+ .*\n", re.MULTILINE)
_BORDER = 2
_MIN_SUMMARY_HEIGHT = 3
_CRAMPED_HEIGHT = 5  # a summary panel of this many rows or fewer leaves out the headings
_NO_BLOCKS = "No blocks yet. When the history is folded, the agent's summary shows here. Press `f` to fold now."


class Blocks(Widget):
    _cramped = False

    def compose(self) -> ComposeResult:
        yield Timeline(classes="panel")
        yield Page(classes="panel")

    def show(self, rows: Sequence[TimelineRow]) -> None:
        self.query_one(Timeline).show(rows)
        self.on_resize()

    def on_resize(self) -> None:
        timeline, page, room = self.query_one(Timeline), self.query_one(Page), self.size.height
        rows, most = len(timeline.rows), max(room * 3 // 5, 10)
        timeline.set_row_height(2 if 2 * rows + _BORDER <= room * 3 // 5 else 1)
        wanted = rows * timeline.row_height + _BORDER
        # When both do not fit, the summary is hidden, since Enter still opens it.
        page.display = room - min(wanted, 10) >= _MIN_SUMMARY_HEIGHT
        timeline.styles.height = min(wanted, most) if page.display else "1fr"
        self._cramped = room - min(wanted, most) <= _CRAMPED_HEIGHT
        self.on_rows_moved()

    def on_rows_moved(self) -> None:
        timeline, page = self.query_one(Timeline), self.query_one(Page)
        row, in_range, width = timeline.selected, timeline.blocks_in_range, self.size.width - 6
        blocks = sum(isinstance(row, Folded) for row in timeline.rows)
        note = row.facts(width) if row and not page.display else BLANK
        if in_range:
            note = line((f"{in_range[0].label}–{in_range[-1].label}", "bold $accent"), muted(" · s squashes"))
        set_titles(timeline, line("Timeline", muted(f" {plural(blocks, 'block')}" if blocks else "")), note)
        if row:
            set_titles(page, line(f"{row.label} ", one_line(row.block.topic)), row.facts(width))
        else:
            set_titles(page, line("Summary"))
        summary = row.block.summary if row else _NO_BLOCKS
        page.show(Prose(_HEADING.sub("", summary) if self._cramped else summary, markdown=True))
