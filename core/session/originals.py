"""The stored text behind a ref, whatever has been hidden since."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from foldline.core.errors import FoldlineError
from foldline.core.host.api import Host
from foldline.core.host.rows import Row
from foldline.core.policy import refs
from foldline.core.policy.refs import RefKind, label
from foldline.core.policy.squash import position
from foldline.core.policy.transcript import Block
from foldline.core.policy.wording import one_line

_AUTHORS = {RefKind.STEP: "assistant", RefKind.PROMPT: "user", RefKind.NOTE: "note"}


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


def originals_in(row: Row, ref: str, step: int) -> Iterator[Original]:
    """The message itself, then each output."""
    if row.counted_as and (passage := row.passage(ref, step)):
        yield Original(ref, row.seq, step, _AUTHORS[row.counted_as], "", passage.body)
        for call in passage.calls():
            yield Original(call.ref, row.seq, step, call.tool, call.target, call.text)


def block_original(ref: str, block: Block) -> Original:
    return Original(ref, 0, block.last_step, "block", block.topic, block.summary)


def look_up(host: Host, session: str, until: int, blocks: Sequence[Block], ref: str) -> Original:
    parsed = refs.parse(ref)
    if parsed is None:
        raise FoldlineError(
            f"{ref[:40]!r} names nothing. Use a ref such as u3 or s12.1: `foldline context` lists them."
        )
    kind, number, part = parsed
    if kind is RefKind.BLOCK:
        index = position(blocks, label(number))
        if part is not None and blocks[index].merged:
            raise FoldlineError(f"A squash has merged {ref}. `foldline unsquash {label(index)}` brings it back.")
        return block_original(label(index), blocks[position(blocks, ref)])
    if row := host.nth(session, kind, number, before=until):
        step = number if kind is RefKind.STEP else host.counts(session, row.seq)[RefKind.STEP]
        for original in originals_in(row, refs.name(kind, number), step):
            if original.ref == ref:
                return original
    raise FoldlineError(f"This session has no {ref}. `foldline context` lists what the model sees.")
