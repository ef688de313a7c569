"""What the session would have cost under each policy."""

from collections.abc import Iterator
from dataclasses import dataclass

from textual.content import Content

from foldline.core.policy.wording import dollars, tokens
from foldline.widgets.lines import BLANK, FAINT, MUTED, Lines, line, muted, spread, widest

_FIGURES = 22


@dataclass(frozen=True, slots=True)
class Bill:
    policy: str
    amount: float
    priced: bool
    summaries: int
    peak: int


@dataclass(frozen=True, slots=True)
class Comparison:
    bills: tuple[Bill, ...]  # none while they are being worked out
    chosen: str


class Bills(Lines[Comparison]):
    def draw(self, value: Comparison, width: int, height: int) -> Iterator[Content]:
        wide = width >= 9 + _FIGURES
        yield spread(line(("What if", "bold")), muted("bill  summaries  peak" if wide else "bill"), width)
        if not value.bills:
            yield muted("Replaying this session…")
            return
        dearest, room = max(bill.amount for bill in value.bills) or 1, width - 13 - _FIGURES
        for bill in value.bills:
            style = "bold $primary" if bill.policy == value.chosen else ""
            bar = ("━" * round(bill.amount / dearest * room), style or FAINT) if room > 3 else BLANK
            name = line(("▸ " if style else "  ", "$primary"), (f"{bill.policy:<7}", style), bar)
            amount = (dollars(bill.amount) if bill.priced else tokens(bill.amount), style)
            rest = (f"{bill.summaries:>11,}{tokens(bill.peak):>6}" if wide else "", MUTED)
            yield spread(name, line(amount, rest), width)
        caveats = "An estimate: it assumes that the agent acted the same.", "Estimated, if the agent acted the same."
        yield widest(width, *map(muted, (*caveats, "Estimate: assumes the same steps.", "An estimate.")))
