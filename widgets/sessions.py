"""Sessions of all projects, with their fill."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from textual.content import Content

from foldline.core.policy.wording import one_line, plural
from foldline.widgets.lines import FAINT, fill_style, join_fitting, line, meter, muted, spread
from foldline.widgets.rows import Rows
from foldline.widgets.times import age


@dataclass(frozen=True, slots=True)
class SessionRow:
    id: str
    title: str
    project: str
    active: float  # when it was last active
    busy: bool
    depth: int  # 1 or more for a subagent
    fork: bool
    shown: bool  # the pane is showing this session
    fill: float | None = None  # the share of the window in use, or None until it is measured
    steps: int = 0  # for a fork, without the steps that it copied


class Sessions(Rows[SessionRow]):
    row_height = 2

    def key(self, row: SessionRow) -> str:
        return row.id

    def draw(self, index: int, width: int) -> Sequence[Content]:
        row = self.rows[index]
        indent = "  " * row.depth
        state = ("● ", "$success") if row.busy else ("○ ", FAINT)
        title = (one_line(row.title, 200), "bold $accent" if row.shown else "")
        name = line((f"{indent[2:]}└ " if row.depth else "", FAINT), state, title)
        facts = ["subagent" if row.depth else one_line(row.project), age(time.time() - row.active)]
        fill = line(("…", FAINT))
        if row.fill is not None:
            facts.append(f"fork +{plural(row.steps, 'step')}" if row.fork else plural(row.steps, "step"))
            fill = line(meter(row.fill, 8 if width >= 44 else 0, fill_style(row.fill / 0.9)), f"{row.fill:>5.0%}")
        return spread(name, fill, width), line(f"{indent}  ", join_fitting(map(muted, facts), width - len(indent) - 2))
