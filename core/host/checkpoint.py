"""Foldline's part of an OpenCode checkpoint, and a cut that is waiting to become one."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from foldline.core import prompts
from foldline.core.disk import records
from foldline.core.host.opencode2.store import END, Database, Row
from foldline.core.host.passages import Message, Passage, said
from foldline.core.policy.fold import Span
from foldline.core.policy.transcript import Block, Change, Hidden, label

OWN_ID = "msg_foldline"  # starts the id of each compaction that Foldline asks for


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """Stored as `metadata.foldline`. It needs no other file, so it holds through forks, undos and exports."""

    id: str
    change: Change
    blocks: tuple[Block, ...]
    hidden: Hidden
    folded_at: int  # the response after which the newest fold came
    model: str  # whose reasoning signatures the messages hold
    refs: dict[str, tuple[str, int]]  # message id: its ref and step
    messages: list[Message] = field(default_factory=list)  # blocks, pins, latest request and tail, filled by the bridge

    def passages(self, last_step: int) -> Iterator[Passage]:
        groups: list[list[Message]] = []
        for message in self.messages:
            if message["role"] == "tool" and groups:
                groups[-1].append(message)
            else:
                groups.append([message])
        step = 0
        for group in groups:
            # The bridge adds the newest response on its own when the engine is away.
            unnamed = (f"s{last_step}", last_step) if group[0]["role"] == "assistant" else ("n0", step)
            ref, step = self.refs.get(group[0].get("id", ""), unnamed)
            yield Passage(ref, step, group)


@dataclass(frozen=True, slots=True)
class Cut:
    """Shapes requests from the moment it is made, until the checkpoint that commits it lands."""

    id: str
    change: Change
    seq: int  # the newest row when it was made
    marks: int  # how many marks the journal held then
    last_step: int  # of the history that it covers
    blocks: tuple[Block, ...]
    head: tuple[Passage, ...]  # the messages that Foldline supplies
    note: str
    folded_at: int


def new_id() -> str:
    return os.urandom(8).hex()


def checkpoint_in(row: Row) -> Checkpoint | None:
    data: Any = row.data.get("metadata", {}).get("foldline")
    return None if data is None else records.convert(data, Checkpoint, "This session's checkpoint")


def compactions(database: Database, session: str, before: int = END) -> Iterator[Row]:
    """The completed ones, newest first."""
    return (row for row in database.newest(session, "compaction", before) if row.data.get("status") == "completed")


def steps_of(covered: Block | Span) -> str:
    first, last = covered.first_step, covered.last_step
    return f"step {first}" if first == last else f"steps {first}–{last}"


def block_passages(blocks: Sequence[Block], cut: str) -> list[Passage]:
    texts = {
        label(index): prompts.render(
            "block", label=label(index), topic=block.topic, steps=steps_of(block), summary=block.summary
        )
        for index, block in enumerate(blocks)
    }
    if texts:
        texts["frame"] = prompts.render("frame")
    return [said(ref, 0, f"foldline:{cut}:{ref}", text) for ref, text in texts.items()]
