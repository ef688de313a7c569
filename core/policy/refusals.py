"""What to try when the provider refuses a request, and what to learn if that works.

A refusal only starts a trial. Nothing that the trial hides is recorded, and no limit is believed, until the provider
has accepted the request that it made.
"""

import re
from dataclasses import dataclass, replace
from enum import StrEnum

# Of the refused request, at each attempt. The guard then goes well under that.
_SHARES = (0.85, 0.6, 0.35, 0.15)
_SMALLEST_TRIAL = 4_000  # beside the system prompt and tools. No history below this is the cause of a refusal
_LEAST_ROOM = 8_000  # a guess that leaves the agent less than this is more likely a fault of the provider's
# OpenCode knows the providers' wordings for an overflow. These hints are for what it does not take for one.
_ABOUT_SIZE = re.compile(
    r"(?=.*(token|context))(?=.*\b(prompt|input|context))(?=.*(exceed|too (long|large)|longer than))", re.I | re.S
)
_ABOUT_FILES = re.compile(r"image|media|document|pdf|attachment", re.IGNORECASE)
_ABOUT_CLEARING = re.compile(r"context.management|anthropic-beta", re.IGNORECASE)
_NAMED_LIMITS = (
    re.compile(r"(?:> ?|\[\d+, ?)(\d[\d,]{3,10})"),
    re.compile(r"(?:maximum|limit|only|context (?:length|size|window))[^\d.]{0,40}(\d[\d,]{3,10})", re.IGNORECASE),
    re.compile(r"(\d[\d,]{3,10}) (?:tokens? )?maximum", re.IGNORECASE),
)
_TOO_MANY_BYTES = 413


@dataclass(frozen=True, slots=True)
class Refusal:
    message: str  # empty if the provider gave no reason
    status: int  # 0 inside a stream
    overflow: bool | None  # OpenCode's verdict, where it can be had

    @property
    def named_limit(self) -> int:
        """In tokens, or 0."""
        found = next(filter(None, (pattern.search(self.message) for pattern in _NAMED_LIMITS)), None)
        return int(found[1].replace(",", "")) if found and not self.about_bytes else 0

    @property
    def about_bytes(self) -> bool:
        words = self.message.lower()
        return "token" not in words and (self.status == _TOO_MANY_BYTES or "bytes" in words)

    @property
    def about_size(self) -> bool:
        mute = not self.message.strip()
        return (
            self.overflow is not False
            or mute
            or self.status == _TOO_MANY_BYTES
            or bool(_ABOUT_SIZE.match(self.message))
        )


@dataclass(frozen=True, slots=True)
class Load:
    """What a request asks of the provider."""

    tokens: int = 0
    files: int = 0
    clearing: bool = False  # it has the server clear outputs

    def __or__(self, other: "Load") -> "Load":
        return Load(max(self.tokens, other.tokens), max(self.files, other.files), self.clearing or other.clearing)


@dataclass(frozen=True, slots=True)
class Trial:
    """The limits under which a refused request is made again."""

    model: str
    refused: Load  # the first request, before any was made smaller
    attempts: int = 0
    window: int | None = None
    files: int | None = None
    stubs: bool = False  # in place of clearing on the server
    named_limit: int = 0
    about_bytes: bool = False


@dataclass(frozen=True, slots=True)
class Lesson:
    """What a trial that was accepted has shown. None where it has shown nothing."""

    window: int | None = None
    named: bool = False  # the provider gave the window itself, so it holds for other sessions too
    files: int | None = None


def next_trial(trial: Trial, refusal: Refusal, sent: Load, accepted: Load, overhead: int) -> Trial | None:
    """Tightens `trial`, whose request was `sent`. None if that would not help.

    `accepted` is the most that this model has taken, and `overhead` the size of the system prompt and tools.
    """
    if trial.attempts >= len(_SHARES):
        return None
    tighter = replace(trial, attempts=trial.attempts + 1)
    files = _fewer_files(refusal, sent.files, accepted.files, last=tighter.attempts == len(_SHARES))
    if files is not None:
        return replace(tighter, files=files, about_bytes=refusal.about_bytes)
    if refusal.about_size:
        share, named = _SHARES[trial.attempts], refusal.named_limit
        window = overhead + max(round((sent.tokens - overhead) * share), _SMALLEST_TRIAL)
        if overhead < named < sent.tokens:
            window = named
        elif accepted.tokens < sent.tokens:
            window = max(window, accepted.tokens)
        at_its_smallest = trial.window is not None and max(window, sent.tokens) >= trial.window
        return None if at_its_smallest else replace(tighter, window=window, named_limit=named)
    if sent.clearing and (not accepted.clearing or _ABOUT_CLEARING.search(refusal.message)):
        return replace(tighter, stubs=True)
    return None


def _fewer_files(refusal: Refusal, sent: int, accepted: int, last: bool) -> int | None:
    if refusal.about_bytes:
        return (0 if last else sent // 2) if sent else None
    if sent < 2 or "token" in refusal.message.lower() or not _ABOUT_FILES.search(refusal.message):
        return None
    # In "messages.3.content.1", the numbers only say where the fault is.
    numbers = [int(number) for number in re.findall(r"(?<![\w.\[])\d{1,4}(?![\w\]]|\.\w)", refusal.message)]
    named = max((number for number in numbers if 0 < number < sent), default=0)
    return 1 if last else named or max(sent // 2, accepted if accepted < sent else 0)


def lesson(trial: Trial, accepted: Load, overhead: int, listed: int) -> Lesson:
    """`accepted` includes the trial's own request. `listed` is the window that was in use before."""
    files = None
    if trial.files is not None and not trial.about_bytes and accepted.files < trial.refused.files:
        files = max(trial.files, accepted.files)
    if trial.window is None or trial.named_limit >= listed:
        return Lesson(files=files)  # the window was right, and the estimate too low
    if trial.named_limit >= max(accepted.tokens, overhead + 1):
        return Lesson(trial.named_limit, True, files)
    window = max(trial.window, accepted.tokens)
    believable = overhead + _LEAST_ROOM <= window < min(listed, trial.refused.tokens)
    return Lesson(window if believable else None, False, files)


class Fallback(StrEnum):
    """OpenCode's own compaction, after a trial has failed. It comes once until the user's next prompt."""

    UNUSED = "unused"
    WANTED = "wanted"
    RUNNING = "running"
    USED = "used"
