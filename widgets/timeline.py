"""The blocks, oldest first, then what is not folded yet."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from textual.content import Content

from foldline.core.policy.figures import Stretch
from foldline.core.policy.transcript import Block, Change
from foldline.core.policy.wording import one_line, plural, tokens
from foldline.widgets.lines import BLANK, ESTIMATE, FAINT, MUTED, join_fitting, line, muted, spread
from foldline.widgets.rows import Rows
from foldline.widgets.times import clock

_GLYPHS = {Change.SQUASH: ("◈", "$accent"), Change.GUARD: ("!", "bold $error")}
_RAIL = ("│    ", FAINT)


@dataclass(frozen=True, slots=True)
class Folded:
    """The row of a block."""

    label: str
    block: Block
    tokens: int

    @property
    def steps(self) -> str:
        return f"{self.block.first_step}–{self.block.last_step}"

    @property
    def sizes(self) -> Content:
        before = muted(f"{tokens(self.block.tokens_before)} → ") if self.block.tokens_before else BLANK
        return line(before, tokens(self.tokens))

    def facts(self, width: int) -> Content:
        return join_fitting([muted(f"steps {self.steps}"), self.sizes, muted(clock(self.block.time))], width)


@dataclass(frozen=True, slots=True)
class Guarded:
    """The row of an action that the guard took to keep a request within the window."""

    step: int
    reason: str


@dataclass(frozen=True, slots=True)
class Unfolded:
    """The row of the steps that the next fold will cover or, with `tail`, of those that it will keep."""

    stretch: Stretch
    tail: bool


TimelineRow = Folded | Guarded | Unfolded


class Timeline(Rows[TimelineRow]):
    _range_start: str | None = None  # the id of the block where a range starts

    def key(self, row: TimelineRow) -> Any:
        return row.block.id if isinstance(row, Folded) else row

    def selectable(self, row: TimelineRow) -> bool:
        return isinstance(row, Folded)

    @property
    def selected(self) -> Folded | None:
        return self.current if isinstance(self.current, Folded) else None

    @property
    def _range(self) -> range:
        start = next((index for index, row in enumerate(self.rows) if self.key(row) == self._range_start), None)
        return range(0) if start is None else range(min(start, self.cursor), max(start, self.cursor) + 1)

    @property
    def blocks_in_range(self) -> list[Folded]:
        """The blocks in the range, if one has been started."""
        return [row for index in self._range if isinstance(row := self.rows[index], Folded)]

    def set_range(self, started: bool) -> None:
        self._range_start = self.selected.block.id if started and self.selected else None
        self.refresh()
        self.post_message(self.Moved())

    def marked(self, index: int) -> bool:
        return index == self.cursor or index in self._range

    def draw(self, index: int, width: int) -> Sequence[Content]:
        row, two_lines = self.rows[index], self.row_height > 1
        if isinstance(row, Folded):
            return _folded(row, width, two_lines, index == self.cursor)
        return _guarded(row, width, two_lines) if isinstance(row, Guarded) else _unfolded(row, width, two_lines)


def _folded(row: Folded, width: int, two_lines: bool, current: bool) -> Sequence[Content]:
    glyph = _GLYPHS.get(row.block.origin, ("◆", "$secondary"))
    topic = (one_line(row.block.topic, 200), "bold" if current else "")
    name = line(glyph, " ", (row.label, "bold $secondary"), " ", topic)
    when = clock(row.block.time)
    if two_lines:
        return spread(name, muted(when), width), spread(line(_RAIL, muted(f"steps {row.steps}")), row.sizes, width)
    columns = [row.sizes.pad_left(max(10 - row.sizes.cell_length, 0))] if width >= 46 else []
    if width >= 52:
        columns.insert(0, muted(row.steps))
    if width >= 64:
        columns.insert(0, muted(when))
    return [spread(name, line("  ").join(columns), width)]


def _guarded(row: Guarded, width: int, two_lines: bool) -> Sequence[Content]:
    name, reason = line(_GLYPHS[Change.GUARD], ("    guard ", "$error")), one_line(row.reason, 200)
    if not two_lines:
        return [line(name, muted(reason))]
    what, _, why = reason.partition(": ")
    return spread(line(name, what), muted(f"step {row.step}"), width), line(_RAIL, muted(why))


def _unfolded(row: Unfolded, width: int, two_lines: bool) -> Sequence[Content]:
    glyph, name, note = (
        (("●", "$success"), "tail", "a fold keeps these verbatim")
        if row.tail
        else (("○", "$primary"), "unfolded", "the next fold covers these")
    )
    label = line(glyph, f"    {name} ", (plural(row.stretch.steps, "step"), MUTED))
    size = line((f"~{tokens(row.stretch.tokens)}", ESTIMATE))
    return spread(label, size, width), line("     " if row.tail else _RAIL, muted(note))
