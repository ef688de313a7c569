"""How large the next request is, and how large it may be."""

import math
from bisect import bisect_left
from dataclasses import dataclass

from foldline.core.policy.context import Context
from foldline.core.policy.model import Model
from foldline.core.policy.settings import Settings

ASK_TOKENS = 700  # Foldline's own request to the model
USUAL_PREAMBLE = 8_000  # OpenCode's system prompt and tools, where nothing tells their size
MOST_OVERESTIMATE = 1.5  # of text that the provider has not counted
# The same for the user's latest request, with room to spare: to send it in vain costs only a refusal.
_REQUEST_DOUBT = 3
_MAX_RATIO = 1.5
_MIN_RATIO = 0.25  # below this, a provider is leaving cached tokens out of its count


@dataclass(frozen=True, slots=True)
class Reading:
    """A provider's count for a request that Foldline shaped, beside Foldline's estimate of the same request."""

    model: str
    step: int  # that answered it
    reported: int
    estimate: int
    checkpoint: str = ""

    @property
    def credible(self) -> bool:
        return self.reported >= _MIN_RATIO * self.estimate > 0


@dataclass(frozen=True, slots=True)
class Scale:
    """Turns estimates into the provider's tokens."""

    preamble: int  # the estimate of the system prompt and tools
    ratio: float = 1
    unexplained: int = 0  # reported tokens that no text accounts for, such as encrypted reasoning
    counted_before: int = 0  # the provider has counted what precedes this step
    counted_estimate: int = 0  # and this was the estimate of it
    tokenized: float = 1  # a real tokenizer's count of the rest, as a share of its estimate

    @classmethod
    def calibrated(cls, preamble: int, reading: Reading | None, model: str, checkpoint: str) -> "Scale":
        if reading is None:
            return cls(preamble)
        ratio = min(reading.reported / reading.estimate, _MAX_RATIO)
        if reading.model != model:  # another model's count is still nearer than none
            return cls(preamble, ratio, counted_before=reading.step)
        unexplained = round(reading.reported - ratio * reading.estimate) if reading.checkpoint == checkpoint else 0
        return cls(preamble, ratio, unexplained, reading.step, reading.estimate)

    def factor(self, step: int) -> float:
        """What the provider has not counted yet may be denser than the rest, so it is never scaled down."""
        return self.ratio if step < self.counted_before else max(self.ratio, 1) * self.tokenized

    @property
    def overhead(self) -> int:
        return round(self.preamble * self.ratio)

    def first_uncounted(self, context: Context) -> int:
        return bisect_left(context.entries, self.counted_before, key=lambda entry: entry.step)

    def _new(self, context: Context) -> int:
        return context.tokens_from(self.first_uncounted(context))

    def counted(self, context: Context) -> bool:
        """Whether nothing that the provider counted has changed since."""
        return self.counted_estimate == self.preamble + context.tokens - self._new(context)

    def size(self, context: Context) -> int:
        new = self._new(context)
        counted = self.preamble + context.tokens - new
        return round(counted * self.ratio + new * self.factor(self.counted_before)) + self.unexplained


@dataclass(frozen=True, slots=True)
class Limits:
    window: int
    ceiling: int  # the largest request that leaves room for the answer; past it, the guard acts
    fold_at: int
    wanted: int  # where the settings alone put the fold
    files: float = math.inf
    spares_request: bool = False  # only an estimate says that the user's latest request is too large
    doubt: int = 0  # by how much that estimate may be too high, where the request fills most of the window

    def answer_room(self, size: int) -> int:
        return max(self.window + self.doubt - size - self.window // 100, 1_024)


def limits(context: Context, scale: Scale, model: Model, settings: Settings) -> Limits:
    window, overhead = model.window, scale.overhead
    answer = min(model.output, window // 6, 16_000)
    ceiling = max(window - answer - window // 100, (window + min(overhead, window)) // 2)
    another_step = min(round(max(context.recent_sizes, default=0) * max(scale.ratio, 1)), window // 8)
    last_point = ceiling - another_step - ASK_TOKENS
    wanted = min(
        round(window * (settings.local.threshold / 100 if model.local else settings.ratio)), settings.threshold
    )
    # No fold gets under a threshold that the system prompt alone exceeds.
    fold_at = min(wanted, last_point) if wanted > overhead else last_point
    request = context.request
    if request is None or request.step < scale.counted_before or model.refused:
        return Limits(window, ceiling, fold_at, wanted, model.files)
    estimated = context.body(request) * scale.factor(request.step)
    least = estimated / _REQUEST_DOUBT
    might_fit = overhead + least <= window
    doubt = round(estimated - least) if might_fit and estimated > (ceiling - overhead) / 2 else 0
    return Limits(window, ceiling + doubt, fold_at, wanted, model.files, might_fit, doubt)
