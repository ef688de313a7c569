"""A change to the blocks that is waiting for its checkpoint."""

from dataclasses import dataclass

from foldline.core.host.passages import Passage
from foldline.core.policy.transcript import Block, Change


@dataclass(frozen=True, slots=True)
class Cut:
    """It shapes requests from the moment it is made, until the checkpoint that commits it lands."""

    id: str
    change: Change
    seq: int  # the newest row when it was made
    marks: int  # how many marks the journal held then
    last_step: int  # of the history that it covers
    blocks: tuple[Block, ...]
    head: tuple[Passage, ...]  # the messages that Foldline supplies
    note: str  # what the user is told: `what`, and the block's topic
    folded_at: int
    what: str = ""  # it holds no conversation text, so it may be logged
