"""What the providers' counts and refusals have shown in one session."""

from dataclasses import dataclass, field

from foldline.core.policy.refusals import Load
from foldline.core.policy.size import Reading
from foldline.core.policy.truncation import Plateau

GUESS_SECONDS = 86_400


@dataclass(frozen=True, slots=True)
class Guess:
    """Limits that a refusal did not name. They hold for one session, for a day."""

    time: float
    window: int | None = None
    files: int | None = None


@dataclass(frozen=True, slots=True)
class Counts:
    """Those of one model."""

    reading: Reading | None = None
    accepted: Load = field(default_factory=Load)  # the most that it has taken
    plateau: Plateau = field(default_factory=Plateau)
    guess: Guess | None = None
