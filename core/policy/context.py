"""The entries of the next request with running totals, so that a step costs only what it adds."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

from foldline.core.policy import refs
from foldline.core.policy.patterns import protects
from foldline.core.policy.transcript import (
    FRESH_STEPS,
    INTACT_TOOLS,
    STUB_TOKENS,
    Block,
    Entry,
    Hidden,
    Kind,
    Output,
    Status,
    files_within,
)


class Stale(NamedTuple):
    """The outputs that a prune would replace now."""

    through: int = 0  # the newest step that it would reach
    tokens: int = 0  # that it would free
    rent: int = 0  # those tokens, summed over every request that has carried them while stale
    offset: int = 0  # tokens that come before the first of them


class _Recent(NamedTuple):
    step: int
    saving: int
    offset: int
    tokens: int


class Context:
    def __init__(
        self,
        entries: Iterable[Entry] = (),
        blocks: tuple[Block, ...] = (),
        hidden: Hidden | None = None,
        protected_files: tuple[str, ...] = (),
        clears: bool = False,
    ) -> None:
        self.blocks = blocks
        self.hidden = hidden or Hidden()
        self.protected_files = protected_files
        self.clears = clears
        self.entries: list[Entry] = []
        self.steps: list[int] = []  # indexes into `entries`
        self.offsets: list[int] = []  # tokens before each entry
        self.tokens = 0
        self.block_tokens = 0
        self.output_tokens = 0
        self.files = 0  # images and documents
        self.stale = Stale()
        self.history_rent = 0  # the tokens that only a fold can remove, summed over every request that carried them
        self._savings = 0  # that pruning every step would free
        self.anchor: Entry | None = None  # the step with the oldest output that a prune would change
        self.request: Entry | None = None  # the user's latest
        self._recent: deque[_Recent] = deque()
        for entry in entries:
            self.append(entry)

    def append(self, entry: Entry) -> None:
        body, outputs = self.body(entry), 0
        for output in entry.outputs:
            outputs += self.shown(output, entry.step)
        tokens = body + outputs
        if entry.kind is Kind.STEP:
            self.steps.append(len(self.entries))
            self._age(entry, body, tokens)
        elif entry.kind is Kind.USER:
            self.request = entry
        elif entry.kind in (Kind.BLOCK, Kind.FRAME):
            self.block_tokens += tokens
        self.entries.append(entry)
        self.offsets.append(self.tokens)
        self.tokens += tokens
        self.output_tokens += outputs
        self.files += self._files_in(entry)

    def _files_in(self, entry: Entry) -> int:
        files = self.files_shown(entry, entry) if entry.files else 0
        for output in entry.outputs:
            if output.files:
                files += self.files_shown(entry, output)
        return files

    def files_shown(self, entry: Entry, part: Entry | Output) -> int:
        return files_within(part, self.shown(part, entry.step) if isinstance(part, Output) else self.body(entry))

    def _age(self, entry: Entry, body: int, tokens: int) -> None:
        saving = self.saving(entry)
        self.history_rent += self.tokens - self.block_tokens - self._savings
        self._savings += saving
        if saving and self.anchor is None:
            self.anchor = entry
        self._recent.append(_Recent(entry.step, saving, self.tokens + body, tokens))
        if len(self._recent) > FRESH_STEPS:
            old, stale = self._recent.popleft(), self.stale
            total = stale.tokens + old.saving
            offset = stale.offset if stale.tokens else old.offset
            self.stale = Stale(old.step, total, stale.rent + total, offset)

    def rebuilt(self, entries: Iterable[Entry], blocks: tuple[Block, ...], hidden: Hidden) -> "Context":
        return Context(entries, blocks, hidden, self.protected_files, self.clears)

    def hiding(self, hidden: Hidden) -> "Context":
        return self.rebuilt(self.entries, self.blocks, hidden)

    def pruned(self, through: int) -> "Context":
        """Counts again only from the last prune on."""
        done, after = self.hidden.pruned_through, copy(self)
        unpruned = bisect_right(self.steps, done, key=lambda index: self.entries[index].step)
        steps = max(unpruned - FRESH_STEPS - 1, 0)  # a few more, to fill `_recent` again
        start = self.steps[steps] if self.steps else len(self.entries)
        rest = self.entries[start:]
        after.hidden = replace(self.hidden, pruned_through=max(through, done))
        after.entries, after.offsets, after.steps = self.entries[:start], self.offsets[:start], self.steps[:steps]
        after.tokens -= self.tokens_from(start)
        after.output_tokens -= sum(self.shown(output, entry.step) for entry in rest for output in entry.outputs)
        after.files -= sum(map(self._files_in, rest))
        after.stale, after.anchor, after._savings, after._recent = Stale(), None, 0, deque()
        for entry in rest:
            after.append(entry)
        after.history_rent = self.history_rent  # a prune removes none of that history
        return after

    def first_change(self, other: "Context", within: int) -> int | None:
        """The first of `within` entries that `other` sends differently, or not at all."""
        ends = (chain(islice(context.offsets, 1, None), [context.tokens]) for context in (self, other))
        for index, (old, new, old_end, new_end) in enumerate(
            zip(self.entries[:within], other.entries, *ends, strict=False)
        ):
            if old_end != new_end or (old is not new and (old.ref, old.checksum) != (new.ref, new.checksum)):
                return index
        return len(other.entries) if len(other.entries) < within else None

    def spares(self, output: Output) -> Status | None:
        """Why a prune leaves this output alone, if it does."""
        if output.ref in self.hidden.pinned:
            return Status.PINNED
        if output.ref in self.hidden.restored:
            return Status.RESTORED
        if output.tool in INTACT_TOOLS or (
            self.protected_files and output.path and protects(self.protected_files, output.path)
        ):
            return Status.PROTECTED
        return None

    def prunable(self, output: Output) -> bool:
        if output.tiny:
            return False
        # The server cannot spare one output, only a whole tool. Such an output is sent again as a copy.
        return output.tool not in INTACT_TOOLS if self.clears else self.spares(output) is None

    def is_pruned(self, output: Output, step: int) -> bool:
        return step <= self.hidden.pruned_through and self.prunable(output)

    def shown(self, output: Output, step: int) -> int:
        if self.is_pruned(output, step):
            return STUB_TOKENS
        return self.hidden.clips.get(output.ref, output.tokens)

    def body(self, entry: Entry) -> int:
        """A response is sent as the model made it, or not at all: the model would imitate a shortened one."""
        clips = self.hidden.clips
        return clips[entry.ref] if entry.ref in clips and not entry.is_response else entry.tokens

    def saving(self, entry: Entry) -> int:
        """What pruning this step would free."""
        saving = 0
        for output in entry.outputs if entry.step > self.hidden.pruned_through else ():
            if not output.tiny and not self.spares(output):
                saving += max(self.shown(output, entry.step) - STUB_TOKENS, 0)
        return saving

    def status(self, entry: Entry, output: Output | None = None) -> Status:
        ref = (output or entry).ref
        if output and self.is_pruned(output, entry.step):
            return Status.PRUNED
        if ref in self.hidden.shortened:
            return self.hidden.shortened[ref]
        if ref in self.hidden.clips and (output or not entry.is_response):
            return Status.CLIPPED
        if output is None:
            return Status.PINNED if refs.source(ref) in self.hidden.pinned else Status.VERBATIM
        stale = entry.step <= self.stale.through and not output.tiny
        return self.spares(output) or (Status.PRUNABLE if stale else Status.VERBATIM)

    def tokens_from(self, index: int) -> int:
        return self.tokens - self.offsets[index] if index < len(self.entries) else 0

    @property
    def recent_sizes(self) -> list[int]:
        """Tokens of each of the newest steps."""
        return [recent.tokens for recent in self._recent]

    @property
    def answered(self) -> bool:
        """Whether it ends on a reply to the user, which leaves the model nothing to go on from."""
        return bool(self.entries) and self.entries[-1].is_response and not self.entries[-1].outputs

    @property
    def last_step(self) -> int:
        return self.entries[self.steps[-1]].step if self.steps else 0
