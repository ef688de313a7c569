"""Foldline's part of an OpenCode checkpoint."""

import os
from dataclasses import dataclass, field

from foldline.core.disk import records
from foldline.core.host.passages import Message
from foldline.core.policy.transcript import Block, Change, Hidden


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """It needs no other file, so it holds through forks, undos and exports."""

    id: str
    change: Change
    blocks: tuple[Block, ...]
    hidden: Hidden
    folded_at: int  # the response after which the newest fold came
    model: str  # whose reasoning signatures the messages hold
    refs: dict[str, tuple[str, int]]  # message id: its ref and step
    messages: list[Message] = field(default_factory=list)  # blocks, pins, latest request and tail, filled by the bridge


def read_checkpoint(stored: object) -> Checkpoint:
    return records.convert(stored, Checkpoint, "This session's checkpoint")


def new_id() -> str:
    return os.urandom(8).hex()
