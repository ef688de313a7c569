"""Puts rows, marks and waiting cuts together into the context of the next request."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from foldline.core.host.checkpoint import Cut, block_passages
from foldline.core.host.passages import Counter, Passage, said
from foldline.core.policy import fold
from foldline.core.policy.context import Context
from foldline.core.policy.transcript import Entry, Hidden, copy_ref
from foldline.core.session.history import History
from foldline.core.session.legacy import Adopted
from foldline.core.state.journal import Mark


@dataclass(frozen=True, slots=True)
class Composed:
    context: Context
    supplied: dict[str, Passage]  # by message id: what is in the context but not in OpenCode's request


@dataclass(frozen=True, slots=True)
class Sources:
    history: History
    adopted: Adopted | None
    empty: Context  # carries the options
    count: Counter
    copy: Callable[[str, int, int], Passage]  # of a ref, for a step and a row
    has_row: Callable[[int], bool]


def compose(sources: Sources, marks: Sequence[Mark], cuts: Sequence[Cut]) -> Composed:
    history, supplied = sources.history, dict[str, Passage]()

    def supply(passage: Passage) -> Entry:
        supplied[passage.id] = passage
        return passage.entry(sources.count)

    def holds(mark: Mark) -> bool:
        return sources.has_row(mark.seq) if mark.kind in ("pin", "unpin") else mark.seq in history.seqs

    live = [(index, mark) for index, mark in enumerate(marks) if holds(mark)]
    entries = _entries(sources, [mark for _, mark in live], supply)
    blocks = history.checkpoint.blocks if history.checkpoint else sources.adopted.blocks if sources.adopted else ()
    hidden = history.checkpoint.hidden if history.checkpoint else Hidden()
    for cut in cuts:
        hidden = _hide(hidden, [mark for index, mark in live if index < cut.marks])
        live = [(index, mark) for index, mark in live if index >= cut.marks]
        head = [supply(passage) for passage in cut.head]
        entries, hidden = fold.cut(entries, hidden, cut.last_step, head)
        blocks = cut.blocks
    hidden = _hide(hidden, [mark for _, mark in live])
    return Composed(sources.empty.rebuilt(_without_repeated_rules(entries), blocks, hidden), supplied)


def _without_repeated_rules(entries: Iterable[Entry]) -> Iterator[Entry]:
    """The repeat is what goes, so that the cache holds."""
    known: dict[str, int] = {}
    for entry in entries:
        if entry.rules and all(known.get(subject) == digest for subject, digest in entry.rules):
            continue
        known.update(entry.rules)
        yield entry


def _entries(sources: Sources, marks: Sequence[Mark], supply: Callable[[Passage], Entry]) -> list[Entry]:
    history, adopted = sources.history, sources.adopted
    dropped = set(adopted.hidden if adopted else ())
    copies: dict[str, Mark] = {}
    for mark in marks:
        if mark.kind == "drop":
            dropped.add(mark.ref)
            copies.pop(mark.ref.lstrip("+"), None)
        elif mark.kind == "copy":
            dropped.add(copy_ref(mark.ref))
            copies[mark.ref] = mark
    if not dropped and not adopted:
        return history.entries
    placed = [(history.seq_of[entry.ref], entry) for entry in history.entries if entry.ref not in dropped]
    placed += ((mark.seq, supply(sources.copy(ref, mark.step, mark.seq))) for ref, mark in copies.items())
    if adopted:
        placed += ((-1, supply(passage)) for passage in block_passages(adopted.blocks, "legacy"))
        for entry in history.entries:
            if text := adopted.retained.get(entry.ref):
                words = supply(said(entry.ref, entry.step, f"foldline:legacy:{entry.ref}", text))
                placed.append((history.seq_of[entry.ref], words))
    return [entry for _, entry in sorted(placed, key=lambda pair: pair[0])]


def _hide(hidden: Hidden, marks: Sequence[Mark]) -> Hidden:
    for mark in marks:
        if mark.kind == "prune":
            hidden = replace(hidden, pruned_through=max(hidden.pruned_through, mark.through))
        elif mark.kind == "guard":
            through = max(hidden.pruned_through, mark.through)
            hidden = replace(hidden, pruned_through=through, clips={**hidden.clips, **mark.clips})
        elif mark.kind == "pin":
            hidden = replace(hidden, pinned=hidden.pinned | {mark.ref})
        elif mark.kind == "unpin":
            hidden = replace(hidden, pinned=hidden.pinned - {mark.ref}, restored=hidden.restored - {mark.ref})
        elif mark.kind == "restore":
            clips = {ref: tokens for ref, tokens in hidden.clips.items() if ref.lstrip("+") != mark.ref}
            hidden = replace(hidden, restored=hidden.restored | {mark.ref}, clips=clips)
        elif mark.kind == "copy":  # a new copy is whole
            shortened = {ref: status for ref, status in hidden.shortened.items() if ref != copy_ref(mark.ref)}
            hidden = replace(hidden, shortened=shortened)
    return hidden


def missing(context: Context) -> list[str]:
    """Refs that must be verbatim but cannot be where they stood, and have no copy yet."""
    wanted = set(context.hidden.pinned | context.hidden.restored)
    if not wanted and not (context.clears and context.protected_files):
        return []
    present = set()
    for entry in context.entries:
        present.add(entry.ref)
        for output in entry.outputs:
            if not context.is_pruned(output, entry.step):
                present.add(output.ref)
            elif context.spares(output):
                wanted.add(output.ref)
    present -= {ref for ref in context.hidden.shortened if ref.lstrip("+") in context.hidden.restored}
    return sorted(wanted - {ref.lstrip("+") for ref in present})
