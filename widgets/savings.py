"""What the next prune will free, how the cache is doing, and what has been saved."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

from textual.content import Content

from foldline.core.policy.figures import Pending
from foldline.core.policy.model import Model
from foldline.core.policy.tally import Tally
from foldline.core.policy.transcript import FRESH_STEPS
from foldline.core.policy.wording import dollars, tokens
from foldline.widgets.lines import BLANK, ESTIMATE, Lines, first_that_fits, join_fitting, line, meter, muted, set_titles
from foldline.widgets.times import countdown


@dataclass(frozen=True, slots=True)
class Account:
    model: Model
    pending: Pending
    tally: Tally
    hit_rate: float | None
    spent: float
    requested: float  # the time of the last request, which renewed the cache

    @property
    def cache_seconds_left(self) -> float:
        return self.model.tariff.lifetime - max(time.time() - self.requested, 0)

    def price(self, amount: float) -> str:
        return dollars(amount) if self.model.tariff.priced else tokens(amount)


class Savings(Lines[Account]):
    _expiry = BLANK

    def on_mount(self) -> None:
        self.set_interval(1, self._tick)

    def _tick(self) -> None:
        if self.value and (expiry := _expiry(self.value)).plain != self._expiry.plain:
            self._expiry = expiry
            self.refresh()

    def decorate(self, value: Account, width: int) -> None:
        spent = muted(f"spent {dollars(value.spent)}") if value.spent else BLANK
        set_titles(self, line("Savings"), spent if self.size.height > 3 else _reason(value, width - 2))

    def draw(self, value: Account, width: int, height: int) -> Iterator[Content]:
        if height == 1:
            pending = line((f"~{tokens(value.pending.tokens)}", ESTIMATE), muted(" to prune"))
            yield join_fitting([line(muted("saved "), _amount(value)), pending], width)
            return
        room = width - 6
        yield line(muted("prune "), _prune(value, room))
        if height > 3:
            yield line(" " * 6, _reason(value, room))
        yield line(muted("cache "), join_fitting([_hits(value), _expiry(value, wordy=room >= 28)], room))
        yield line(muted("saved "), _saved(value, room))


def _prune(account: Account, width: int) -> Content:
    pending = account.pending
    if not pending.tokens:
        return muted("off for a local model" if account.model.local else "nothing pending")
    progress = 1 if account.cache_seconds_left <= 0 else pending.progress
    size = line((f"~{tokens(pending.tokens)}", f"{ESTIMATE} $warning"), muted(" pending "))
    share = f" {progress:.0%}" if progress < 1 else " next"
    return line(size, meter(progress, max(width - size.cell_length - len(share), 0), "$warning"), share)


def _reason(account: Account, width: int) -> Content:
    pending = account.pending
    if account.model.local:
        choices = ["there a prune only adds prefill"]
    elif not pending.tokens:
        choices = [f"outputs go stale after {FRESH_STEPS} steps"]
    elif account.cache_seconds_left <= 0:
        choices = ["free at the next request: the cache has expired", "free: the cache has expired"]
    else:
        rent, rewrite = account.price(pending.rent), account.price(pending.rewrite)
        verb = "has paid" if pending.progress >= 1 else "is paying"
        choices = [
            f"rent of {rent} a step {verb} for a {rewrite} rewrite",
            f"rent {rent} a step, against a {rewrite} rewrite",
            f"{rent}/step vs {rewrite} rewrite",
        ]
    return first_that_fits(width, *map(muted, choices))


def _hits(account: Account) -> Content:
    return muted("unused") if account.hit_rate is None else line(f"{account.hit_rate:.0%}", muted(" hits"))


def _expiry(account: Account, wordy: bool = True) -> Content:
    left = account.cache_seconds_left
    if not account.requested or math.isinf(left):
        return BLANK
    if left <= 0:
        return muted("expired")
    return line(muted("expires in " if wordy else "warm "), (countdown(left), "$warning" if left < 60 else ""))


def _amount(account: Account) -> Content:
    tally = account.tally
    if not account.model.tariff.priced:
        return line((f"{tokens(tally.tokens)} tokens", "bold $success"))
    amount = dollars(tally.dollars)
    return line((amount, "bold $error" if amount.startswith("-") else "bold $success"))


def _saved(account: Account, width: int) -> Content:
    amount = _amount(account)
    if not account.model.tariff.priced:
        return line(amount, muted(" not sent"))
    spared = line(tokens(account.tally.tokens), muted(" tokens not sent" if width >= 36 else " tokens"))
    return join_fitting([line(amount, muted(" net")), spared], width)
