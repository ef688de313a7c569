"""A session's own auto policy, and the words that set it."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from foldline.core.errors import FoldlineError
from foldline.core.policy.settings import Profile, Settings

USAGE = "status, on, off, threshold N, ratio N, profile exact|lean or reset"
_MAX_THRESHOLD = 100_000_000


@dataclass(frozen=True, slots=True)
class Overrides:
    auto: bool | None = None
    threshold: int | None = None
    ratio: float | None = None
    profile: Profile | None = None

    def over(self, settings: Settings) -> Settings:
        changes = {name: value for name, value in asdict(self).items() if value is not None}
        local = replace(settings.local, threshold=self.ratio * 100) if self.ratio else settings.local
        return replace(settings, **changes, local=local)


def change(overrides: Overrides, words: Sequence[str]) -> Overrides:
    """Applies words such as `off`, or `threshold 150k ratio 80%`."""
    rest = iter(word.lower() for word in words)
    for word in rest:
        if word in ("on", "off"):
            overrides = replace(overrides, auto=word == "on")
        elif word == "threshold":
            overrides = replace(overrides, threshold=parse_threshold(next(rest, "")))
        elif word == "ratio":
            overrides = replace(overrides, ratio=parse_ratio(next(rest, "")))
        elif word == "profile":
            overrides = replace(overrides, profile=_profile(next(rest, "")))
        elif word == "reset":
            overrides = Overrides()
        elif word != "status":
            raise FoldlineError(f"{word[:40]!r} is not a policy word. Use {USAGE}.")
    return overrides


def resets(words: Sequence[str]) -> bool:
    return "reset" in map(str.lower, words)


def parse_threshold(text: str) -> int:
    text = text.strip().lower()
    tokens = 0
    if re.fullmatch(r"[0-9]{1,12}|[0-9]{1,3}([,_][0-9]{3}){1,3}", text):
        tokens = int(re.sub("[,_]", "", text))
    elif scaled := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?)([km])", text):
        tokens = round(float(scaled[1]) * (1_000 if scaled[2] == "k" else 1_000_000))
    if not 0 < tokens <= _MAX_THRESHOLD:
        raise FoldlineError(
            f"The threshold is {text[:40]!r}, but must be from 1 to 100M tokens, as in 150000, 150k or 150,000."
        )
    return tokens


def parse_ratio(text: str) -> float:
    number = re.fullmatch(r"([0-9]{1,3}(?:[.,][0-9]+)?|\.[0-9]+)\s*(%?)", text.strip())
    value = float(number[1].replace(",", ".")) if number else 0
    if number and value == 1 and number[0] == "1":
        raise FoldlineError("A ratio of 1 could mean 1% or 100%. Write it with the % sign.")
    ratio = value / 100 if number and (number[2] or value > 1) else value
    if not 0 < ratio <= 1:
        raise FoldlineError(f"The ratio is {text[:40]!r}, but must be above 0 and at most 100%, as in 80, 80% or 0.8.")
    return ratio


def _profile(text: str) -> Profile:
    if text == "exact":
        return "exact"
    if text == "lean":
        return "lean"
    raise FoldlineError(f"The profile is {text[:40]!r}, but must be exact or lean.")
