"""What a session's context is composed from: the host's rows, the journal's marks and the cuts that are waiting."""

from collections.abc import Sequence
from dataclasses import dataclass

from foldline.core import prompts
from foldline.core.host.api import Host, SessionInfo
from foldline.core.host.passages import Passage, own_passage
from foldline.core.policy import refs
from foldline.core.policy.fold import steps_of
from foldline.core.policy.marks import Mark, Pinned, Unpinned
from foldline.core.policy.tokens import Counter
from foldline.core.policy.transcript import Block
from foldline.core.session import originals
from foldline.core.session.history import History
from foldline.core.session.legacy import LegacyFile
from foldline.core.state.cut import Cut


@dataclass(frozen=True, slots=True)
class Sources:
    host: Host
    info: SessionInfo
    history: History
    legacy: LegacyFile
    count: Counter
    marks: Sequence[Mark]  # the journal's
    cuts: tuple[Cut, ...]  # those of a trial last
    tried: tuple[Mark, ...] = ()  # the marks of a trial

    def holds(self, mark: Mark) -> bool:
        """Whether the mark's row is still there, and no checkpoint has taken the mark over."""
        if isinstance(mark, Pinned | Unpinned):
            return mark.seq < self.history.until and self.host.has_row(self.info.id, mark.seq)
        return mark.seq in self.history.seqs

    def original(self, ref: str, blocks: Sequence[Block] = ()) -> originals.Original:
        return originals.look_up(self.host, self.info.id, self.history.until, blocks, ref)

    def copy(self, ref: str, step: int, seq: int) -> Passage:
        """A message of its own that repeats `ref`, with its images and documents."""
        original = self.original(ref)
        row = self.host.row(self.info.id, original.seq)
        passage = row.passage(refs.whole(ref), step) if row else None
        text = prompts.render("copy", what=original.heading, text=original.text)
        return own_passage(refs.copy_ref(ref), step, seq, text, passage.attachments(ref) if passage else ())


def block_passages(blocks: Sequence[Block], cut: str) -> list[Passage]:
    passages = []
    for index, block in enumerate(blocks):
        label = refs.label(index)
        text = prompts.render("block", label=label, topic=block.topic, steps=steps_of(block), summary=block.summary)
        passages.append(own_passage(label, 0, cut, text))
    return [*passages, own_passage(refs.FRAME, 0, cut, prompts.render("frame"))] if passages else []
