"""The size of the context over the session, and what made it drop."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from textual.content import Content

from foldline.core.policy.wording import tokens
from foldline.widgets.lines import FAINT, MUTED, Lines, join_fitting, line, merge_cells, muted, set_titles

# In order of priority: when several events fall in one column, the one listed first is drawn.
MARKERS = {
    "guard": ("!", "bold $error"),
    "squash": ("◈", "$accent"),
    "fold": ("◆", "$secondary"),
    "prune": ("▾", "$warning"),
    "miss": ("×", "$error"),
}
_AXIS_WIDTH = 5
_MIN_STEPS = 30  # the x axis spans at least this many, so a new session grows from the left
_BLANK_BRAILLE = "\u2800"


@dataclass(frozen=True, slots=True)
class Plot:
    sizes: Sequence[int]  # the tokens in each step's request
    events: Mapping[str, Sequence[int]]  # for each key of MARKERS, the steps after which that event came
    fold_at: int


class Chart(Lines[Plot]):
    def decorate(self, value: Plot, width: int) -> None:
        shown = [name for name in MARKERS if value.events.get(name)]
        keys = (line(MARKERS[name], muted(f" {name}")) for name in shown)
        title = line("History", muted(f" {len(value.sizes):,} steps" if len(value.sizes) > 1 else ""))
        set_titles(self, title, join_fitting(keys, width - 2, line("  ")))

    def draw(self, value: Plot, width: int, height: int) -> Iterator[Content]:
        columns, rows, peak = width - _AXIS_WIDTH, height - 1, max(value.sizes, default=0)
        if not peak or columns < 1 or rows < 1:
            yield muted("The chart starts with the first reply.")
            return
        top = max(peak, value.fold_at) if peak > value.fold_at / 3 else round(peak * 1.25)
        fold_row = int((1 - value.fold_at / top) * rows) if value.fold_at <= top else None
        labels = {rows // 2: tokens(top / 2) if rows > 6 else "", rows - 1: "0", 0: tokens(top)}
        for row, dots in enumerate(_area(value.sizes, top, columns, rows)):
            ink = f"$primary {100 - 50 * row // rows}%"
            gap = ("╌", "$accent 45%") if row == fold_row else (" ", ink)
            cells = (gap if dot in (_BLANK_BRAILLE, " ") else (dot, ink) for dot in dots)
            yield line((f"{labels.get(row, ''):>4} ", MUTED), merge_cells(cells))
        yield line(" " * _AXIS_WIDTH, merge_cells(_markers(value, columns)))


def _area(sizes: Sequence[int], top: int, columns: int, rows: int) -> list[str]:
    from plotille import Canvas  # type: ignore[import-untyped]

    across, up, steps = columns * 2, rows * 4, max(len(sizes), _MIN_STEPS)
    canvas = Canvas(columns, rows, xmax=across, ymax=up)
    for x in range(across):
        start = x * steps // across
        if size := max(sizes[start : max((x + 1) * steps // across, start + 1)], default=0):
            canvas.line(x, 0, x, round(size / top * (up - 1)))
    drawn: str = canvas.plot("\n")
    return drawn.split("\n")


def _markers(plot: Plot, columns: int) -> list[tuple[str, str]]:
    cells, steps = [("─", FAINT)] * columns, max(len(plot.sizes), _MIN_STEPS)
    for name in reversed(MARKERS):
        for step in plot.events.get(name, ()):
            cells[min(step * columns // steps, columns - 1)] = MARKERS[name]
    return cells
