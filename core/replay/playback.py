"""Plays a recording, request by request, under one policy, and keeps the bill."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from itertools import count

from foldline.core.policy import fold
from foldline.core.policy.budgets import expected_summary
from foldline.core.policy.context import Context
from foldline.core.policy.model import Model
from foldline.core.policy.refs import label
from foldline.core.policy.settings import Settings
from foldline.core.policy.size import ASK_TOKENS
from foldline.core.policy.transcript import Block, Change, Entry, Kind
from foldline.core.replay.cache import Cache
from foldline.core.replay.recording import Recording, Tick


@dataclass(frozen=True, slots=True)
class Outcome:
    policy: str
    bill: float  # in dollars if `priced`, else in uncached input tokens
    priced: bool
    answers: float  # the part of the bill that is the agent's own output, which no policy changes
    folds: int  # or native compactions
    squashes: int
    sizes: tuple[int, ...]  # of each step's request
    peak: int  # the largest request, those for summaries included

    @property
    def summaries(self) -> int:
        return self.folds + self.squashes

    def __add__(self, other: "Outcome") -> "Outcome":
        """Dollars and tokens do not add up: beside a priced bill, an unpriced one is left out."""
        priced = self.priced or other.priced
        billed = [outcome for outcome in (self, other) if outcome.priced == priced]
        return Outcome(
            policy=self.policy,
            bill=sum(outcome.bill for outcome in billed),
            priced=priced,
            answers=sum(outcome.answers for outcome in billed),
            folds=self.folds + other.folds,
            squashes=self.squashes + other.squashes,
            sizes=self.sizes + other.sizes,
            peak=max(self.peak, other.peak),
        )


class Playback:
    """What a policy sees, and acts on, before each step."""

    def __init__(self, recording: Recording, model: Model, settings: Settings, unbilled: int = 0) -> None:
        self.recording, self.model, self.settings = recording, model, settings
        self.context = Context(protected_files=settings.protected_files, clears=model.clears)
        self.scale = recording.scale
        self.last_change: Change | None = None
        self.folded_at = -fold.COOLDOWN
        self._unbilled = unbilled
        self._numbers = count(1)
        self._cache = Cache(model.tariff, recording.scale.preamble)
        self._time = self._bill = self._answers = 0.0
        self._folds = self._squashes = self._peak = self.step = 0

    def play(self, name: str, policy: "Callable[[Playback], None]", tick: Tick = lambda: None) -> Outcome:
        sizes = []
        for event in self.recording.events:
            entry = event.entry
            if entry.kind is Kind.STEP:
                self._time = max(event.time, self._time)
                tick()
                policy(self)
                size = self._request()
                if self._billed:
                    sizes.append(size)
                    self._answers += (event.usage.output or entry.tokens * self.scale.ratio) * self.model.tariff.output
                self.step, self.scale = entry.step, replace(self.scale, counted_before=entry.step)
            self.context.append(entry)
        bill, priced = self._bill + self._answers, self.model.tariff.priced
        return Outcome(name, bill, priced, self._answers, self._folds, self._squashes, tuple(sizes), self._peak)

    @property
    def idle(self) -> float:
        return self._time - self._cache.renewed

    @property
    def _billed(self) -> bool:
        return self.step >= self._unbilled

    def _request(self, extra: int = 0) -> int:
        tariff, ratio = self.model.tariff, self.scale.ratio
        size = round((self.scale.preamble + self.context.tokens + extra) * ratio)
        cached = self._cache.send(self.context, self._time) * ratio
        if self._billed:
            self._bill += cached * tariff.read + (size - cached) * tariff.write
            self._peak = max(self._peak, size)
        return size

    def summarize(self, change: Change, covered: int) -> int:
        """Pays for one summary of `covered` tokens, and gives its size."""
        tokens = min(expected_summary(self.model, self.recording.summary), covered // 2)
        if self.model.local:
            tokens = min(tokens, self.settings.local.summary_max_tokens)
        self._request(ASK_TOKENS)
        if self._billed:
            self._bill += tokens * self.scale.ratio * self.model.tariff.output
            self._squashes += change is Change.SQUASH
            self._folds += change is not Change.SQUASH
        return tokens

    def commit(self, change: Change, tokens: int, replaced: Collection[Block] = (), last_step: int = 0) -> None:
        """Puts a new block in place of the `replaced` ones, and of the history up to `last_step`."""
        context, number = self.context, next(self._numbers)
        name = str(number)
        kept = [pair for pair in zip(context.blocks, context.entries, strict=False) if pair[0] not in replaced]
        new = (
            Block(name, "", "", change, self._time, 0, last_step, 0),
            Entry("", Kind.BLOCK, 0, tokens, id=name, checksum=number),
        )
        blocks, head = zip(*([new, *kept] if change is Change.SQUASH else [*kept, new]), strict=True)
        labelled = [replace(entry, ref=label(index)) for index, entry in enumerate(head)]
        entries, hidden = fold.cut(context.entries, context.hidden, last_step, labelled)
        self.context, self.last_change = context.rebuilt(entries, blocks, hidden), change
        if change in (Change.FOLD, Change.HANDOFF):
            self.folded_at = self.step
