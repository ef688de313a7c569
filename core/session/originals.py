"""The stored text behind a ref, whatever has been hidden since."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from foldline.core.errors import FoldlineError
from foldline.core.host.opencode2.store import Database, Row
from foldline.core.host.passages import PREFIXES, REF_TYPES, passage_of
from foldline.core.policy.squash import position
from foldline.core.policy.transcript import Block, label
from foldline.core.policy.wording import one_line

_REF = re.compile(r"([sunb])([0-9]{1,9})(?:\.[0-9]{1,4})?")
_AUTHORS = {"s": "assistant", "u": "user", "n": "note"}


@dataclass(frozen=True, slots=True)
class Original:
    ref: str
    seq: int
    step: int
    source: str  # a tool's name, or who wrote it
    target: str
    text: str

    @property
    def heading(self) -> str:
        return " · ".join(filter(None, (self.ref, f"step {self.step}", self.source, one_line(self.target, 120))))


def is_ref(text: str) -> bool:
    return _REF.fullmatch(text) is not None


def originals_in(row: Row, ref: str, step: int) -> Iterator[Original]:
    """The message itself, then each output."""
    own = "foldline" in row.data.get("metadata", {})
    if not own and (passage := passage_of(row, ref, step)):
        yield Original(ref, row.seq, step, _AUTHORS[PREFIXES[row.type]], "", passage.body)
        for call in passage.calls():
            yield Original(call.ref, row.seq, step, call.tool, call.target, call.text)


def block_original(ref: str, block: Block) -> Original:
    return Original(ref, 0, block.last_step, "block", block.topic, block.summary)


def look_up(database: Database, session: str, until: int, blocks: Sequence[Block], ref: str) -> Original:
    parsed = _REF.fullmatch(ref)
    if parsed is None:
        raise FoldlineError(
            f"{ref[:40]!r} names nothing. Use a ref such as u3 or s12.1: `foldline context` lists them."
        )
    prefix, number = parsed[1], int(parsed[2])
    if prefix == "b":
        index = position(blocks, f"b{number}")
        if "." in ref and blocks[index].merged:
            raise FoldlineError(f"A squash has merged {ref}. `foldline unsquash {label(index)}` brings it back.")
        return block_original(label(index), blocks[position(blocks, ref)])
    if row := database.nth(session, REF_TYPES[prefix], number, before=until):
        step = number if prefix == "s" else database.counts(session, row.seq).get("assistant", 0)
        for original in originals_in(row, f"{prefix}{number}", step):
            if original.ref == ref:
                return original
    raise FoldlineError(f"This session has no {ref}. `foldline context` lists what the model sees.")
