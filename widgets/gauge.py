"""How full the window is, with what, and where the fold will come."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass
from itertools import accumulate

from textual.app import ComposeResult
from textual.content import Content
from textual.geometry import Size
from textual.widgets import Digits

from foldline.core.policy.figures import Figures
from foldline.core.policy.settings import Settings
from foldline.core.policy.wording import plural, tokens
from foldline.widgets.lines import (
    BLANK,
    ESTIMATE,
    FAINT,
    Lines,
    fill_style,
    first_that_fits,
    join_fitting,
    line,
    merge_cells,
    muted,
    set_titles,
    spread,
)

# In the order of `Parts`. Each has a texture of its own, so that the bar reads without colour.
_PARTS = (
    ("system", "▒", "$foreground 55%"),
    ("blocks", "▆", "$secondary"),
    ("chat", "█", "$primary"),
    ("fresh", "▓", "$success"),
    ("prunable", "░", "$warning"),
)
_LARGE = Size(46, 5)  # a gauge of at least this size draws its percentage in large digits
_DIGITS_WIDTH = 14  # cells for those digits


@dataclass(frozen=True, slots=True)
class Fill:
    figures: Figures
    settings: Settings
    reported: bool  # the total comes from the provider's count
    assumed: bool  # the model's window is unknown, so its size is a guess
    ratio: float  # the share of the window at which this model folds or hands off

    @property
    def percent(self) -> str:
        return f"{self.figures.tokens / self.figures.limits.window:.0%}"

    @property
    def style(self) -> str:
        return fill_style(self.figures.tokens / max(self.figures.limits.fold_at, 1))

    @property
    def automatic(self) -> bool:
        return self.settings.enabled and self.settings.auto


class Gauge(Lines[Fill]):
    def compose(self) -> ComposeResult:
        yield Digits()

    @property
    def _large(self) -> bool:
        return self.size.width >= _LARGE.width and self.size.height >= _LARGE.height

    def decorate(self, value: Fill, width: int) -> None:
        digits = self.query_one(Digits)
        digits.display = self._large
        if digits.value != value.percent:
            digits.update(value.percent)
        digits.set_classes(value.style.removeprefix("$"))
        set_titles(self, line("Context ", value.percent if digits.display else "").rstrip(), _policy(value, width - 2))

    def draw(self, value: Fill, width: int, height: int) -> Iterator[Content]:
        if self._large:
            yield from (line(" " * _DIGITS_WIDTH, row) for row in _table(value, width - _DIGITS_WIDTH))
            fold = _next_fold(value, width - 14)
            yield spread(_used(value, width - fold.cell_length - 2), fold, width)
            yield _bar(value, width)
            return
        percent = line((value.percent, f"bold {value.style}"), "  ")
        yield line(percent, _used(value, width - percent.cell_length))
        yield _bar(value, width)
        yield _next_fold(value, width)
        if height >= _LARGE.height:
            keys = [line(name, " ", size) for name, size in _legend(value, short=True)]
            yield first_that_fits(width, line("  ").join(keys[:3]), join_fitting(keys[:3], width, line(" ")))
            yield join_fitting(keys[3:], width, line("  "))


def _used(fill: Fill, width: int) -> Content:
    size, window = tokens(fill.figures.tokens), tokens(fill.figures.limits.window)
    used = line((size, "bold") if fill.reported else (f"~{size}", ESTIMATE), muted(" of "))
    if fill.assumed:
        return first_that_fits(
            width, line(used, (window, ESTIMATE), muted(" (assumed)")), line(used, (f"{window}?", ESTIMATE))
        )
    source = muted(" reported" if fill.reported else " estimated")
    return first_that_fits(width, line(used, window, source), line(used, window))


def _next_fold(fill: Fill, width: int) -> Content:
    limits, steps = fill.figures.limits, fill.figures.steps_to_fold
    if not fill.settings.enabled:
        return muted("Foldline is off here")
    if not fill.automatic:
        return line(muted("guard at "), (tokens(limits.ceiling), "$error"))
    place = line(muted("fold at "), (tokens(limits.fold_at), "$accent"))
    if fill.figures.tokens >= limits.fold_at:
        return join_fitting([place, line(("due now", "bold $warning"))], width)
    if steps is None:
        return place
    count = Content.styled(f"~{plural(steps, 'step')}", ESTIMATE)
    return first_that_fits(width, line(place, muted(" in "), count), line(muted("fold in "), count))


def _policy(fill: Fill, width: int) -> Content:
    settings = fill.settings
    auto = line(("auto on", "$success") if fill.automatic else ("auto off", "bold $warning"))
    rule = muted(f"{fill.ratio * 100:g}% or {tokens(settings.threshold)}")
    return join_fitting([auto, rule if fill.automatic else BLANK, muted(settings.profile)], width)


def _bar(fill: Fill, width: int) -> Content:
    limits = fill.figures.limits
    sizes = astuple(fill.figures.parts)
    cells: list[tuple[str, str]] = []
    for (_, glyph, style), size, end in zip(_PARTS, sizes, accumulate(sizes), strict=True):
        share = round(end / limits.window * width) - len(cells)
        cells += [(glyph, style)] * max(share, size * 8 * width >= limits.window)
    cells = [*cells, *[("·", FAINT)] * width][:width]
    if fill.settings.enabled:
        at, style = (limits.fold_at, "$accent") if fill.automatic else (limits.ceiling, "$error")
        cells[min(at * width // limits.window, width - 1)] = ("┃", style)
    return merge_cells(cells)


def _legend(fill: Fill, short: bool = False) -> list[tuple[Content, Content]]:
    return [
        (
            line((glyph, style), muted(" sys" if short and name == "system" else f" {name}")),
            line((tokens(size), ESTIMATE)),
        )
        for (name, glyph, style), size in zip(_PARTS, astuple(fill.figures.parts), strict=True)
    ]


def _table(fill: Fill, width: int) -> Iterator[Content]:
    free = max(fill.figures.limits.window - fill.figures.tokens, 0)
    keys = [*_legend(fill), (line(("·", FAINT), muted(" free")), line((tokens(free), ESTIMATE)))]
    column = min((width - 2) // 2, 18)
    for left, right in zip(keys[:3], keys[3:], strict=True):
        yield spread(spread(*left, column), spread(*right, column), min(width, 2 * column + 4))
