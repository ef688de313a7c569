"""Messages and outputs, each with how the model sees it."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual.content import Content

from foldline.core.policy.transcript import Status
from foldline.core.policy.wording import one_line, tokens
from foldline.widgets.lines import BLANK, MUTED, fit, line, muted, spread
from foldline.widgets.rows import Rows

STATUSES = {
    Status.VERBATIM: ("●", "$success"),
    Status.PRUNABLE: ("◐", "$warning"),
    Status.PRUNED: ("○", MUTED),
    Status.CLIPPED: ("◔", "$error"),
    Status.PROTECTED: ("■", "$primary"),
    Status.PINNED: ("★", "$accent"),
    Status.RESTORED: ("↺", "$accent"),
}
_SOURCES = {"user": "bold $accent", "block": "$secondary", "assistant": MUTED}


@dataclass(frozen=True, slots=True)
class ItemRow:
    ref: str
    source: str
    label: str
    tokens: int
    status: Status | None = None  # None for a folded item
    excerpt: str = ""  # the text around a search's match
    at: int = 0  # the match's offset in the original text


class Items(Rows[ItemRow]):
    words: Sequence[str] = ()  # to highlight

    _ref_width = 0

    def show(self, rows: Sequence[ItemRow], placeholder: str = "") -> None:
        self._ref_width = max((len(row.ref) for row in rows), default=0)
        super().show(rows, placeholder)

    def key(self, row: ItemRow) -> str:
        return row.ref

    def draw(self, index: int, width: int) -> Sequence[Content]:
        row = self.rows[index]
        glyph, style = STATUSES[row.status] if row.status else ("◆", "$secondary")
        ref = fit(muted(row.ref), self._ref_width + 1) if width >= 44 else BLANK
        source = ("agent" if row.source == "assistant" else one_line(row.source), _SOURCES.get(row.source, "$primary"))
        label = (row.label, MUTED if row.status is Status.PRUNED else "")
        plain = row.status in (None, Status.VERBATIM)
        status = (f"{row.status or 'folded':>9}" if width >= 34 else "", MUTED if plain else style)
        size = line(status, f"{tokens(row.tokens):>5}")
        excerpt = muted(f"  {row.excerpt}")
        for word in self.words:
            if (at := excerpt.plain.lower().find(word)) >= 0:
                excerpt = excerpt.stylize("bold $warning", at, at + len(word))
        return spread(line((glyph, style), " ", ref, source, " ", label), size, width), excerpt
