"""What the session would have cost under each policy."""

from collections.abc import Iterator
from dataclasses import dataclass

from textual.content import Content

from foldline.core.policy.wording import dollars, tokens
from foldline.widgets.lines import BLANK, FAINT, MUTED, Lines, first_that_fits, line, muted, spread

_FIGURES_WIDTH = 22  # cells for the bill, summaries and peak columns


@dataclass(frozen=True, slots=True)
class Bill:
    policy: str
    amount: float
    priced: bool
    summaries: int
    peak: int


@dataclass(frozen=True, slots=True)
class BillTable:
    bills: tuple[Bill, ...]  # empty while the replay runs
    chosen: str  # the policy to highlight


class Bills(Lines[BillTable]):
    def draw(self, value: BillTable, width: int, height: int) -> Iterator[Content]:
        wide = width >= 9 + _FIGURES_WIDTH
        yield spread(line(("What if", "bold")), muted("bill  summaries  peak" if wide else "bill"), width)
        if not value.bills:
            yield muted("Replaying this session…")
            return
        highest, room = max(bill.amount for bill in value.bills) or 1, width - 13 - _FIGURES_WIDTH
        for bill in value.bills:
            style = "bold $primary" if bill.policy == value.chosen else ""
            bar = ("━" * round(bill.amount / highest * room), style or FAINT) if room > 3 else BLANK
            name = line(("▸ " if style else "  ", "$primary"), (f"{bill.policy:<7}", style), bar)
            amount = (dollars(bill.amount) if bill.priced else tokens(bill.amount), style)
            rest = (f"{bill.summaries:>11,}{tokens(bill.peak):>6}" if wide else "", MUTED)
            yield spread(name, line(amount, rest), width)
        caveats = "An estimate: it assumes that the agent acted the same.", "Estimated, if the agent acted the same."
        yield first_that_fits(width, *map(muted, (*caveats, "Estimate: assumes the same steps.", "An estimate.")))
