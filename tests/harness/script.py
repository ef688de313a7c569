"""A script whose provider can fail."""

from dataclasses import dataclass, field, replace
from typing import Self

from foldline.demo import script
from foldline.demo.request import Request
from tests.harness.faults import Faults


def ignore(_: Request) -> None:
    """The handler of a model that pays no heed."""


@dataclass
class Script(script.Script):
    faults: Faults = field(default_factory=Faults)
    subagent_faults: Faults | None = None  # for child sessions that have none of their own

    def child(self) -> Self:
        child = super().child()
        if self.subagent_faults and child.faults == Faults():
            child.faults = child.subagent_faults = self.subagent_faults
        return child

    def take_faults(self) -> Faults:
        """The faults of the next request, which uses up one of a counted failure's times."""
        faults = self.faults
        if faults.times is None:
            return faults
        self.faults = replace(faults, times=max(faults.times - 1, 0))
        return faults if faults.times else replace(faults, failure=None)
