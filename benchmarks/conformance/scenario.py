"""One thing to try, on one wire."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from benchmarks.conformance.run import Run
from foldline.demo.catalog import Model

# The same code plays both sides. Where it yields, OpenCode is restarted.
Play = Callable[[Run], Iterator[None] | None]


class Group(StrEnum):
    """The columns of the table."""

    PRUNE = "Prune"
    FOLD = "Fold"
    SQUASH = "Squash"
    HANDOFF = "Handoff"
    GUARD = "Guard"
    PIN = "Pin"
    SWITCH = "Change of model"
    RESTART = "Restart"
    REFUSAL = "Refusals"
    ANSWER = "Answers and wakes"
    SESSION = "Real sessions"


@dataclass(frozen=True)
class Scenario:
    name: str
    group: Group
    play: Play
    wire: str = ""
    window: int | None = None  # in place of the model's own
    other: Model | None = None  # a model that it changes to
    local: bool = False  # its model is listed under `localModels`
    own_model: bool = False  # Foldline may learn a limit here, which other scenarios must not inherit
    own_project: bool = False  # it writes files that every session of a project would read
    # A fold after which the turn fails is no fold. So as a rule, only a refusal is excused by coming on both sides.
    must_finish: bool = True
