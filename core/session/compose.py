"""Puts rows, marks and waiting cuts together into the context of the next request."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from foldline.core.host.passages import Passage, own_passage
from foldline.core.policy import fold, refs
from foldline.core.policy.context import Context
from foldline.core.policy.marks import Copied, Dropped, Mark
from foldline.core.policy.transcript import Change, Entry, Hidden, Kind
from foldline.core.session.legacy import Adopted
from foldline.core.session.sources import Sources, block_passages
from foldline.core.state.cut import Cut


@dataclass(frozen=True, slots=True)
class Composed:
    context: Context
    supplied: dict[str, Passage]  # by message id: what is in the context but not in OpenCode's request
    checkpoint: str  # the id of the newest cut or checkpoint
    last_change: Change | None  # that it made to the blocks
    folded_at: int  # the response after which the newest fold came


def compose(sources: Sources, like: Context, marks: Sequence[Mark] = (), cuts: Sequence[Cut] = ()) -> Composed:
    """`like` gives the context's options. `marks` and `cuts` come on top of the session's own."""
    history, supplied = sources.history, dict[str, Passage]()
    checkpoint, adopted, cuts = history.checkpoint, sources.legacy.adopted(history), [*sources.cuts, *cuts]

    def supply(passage: Passage) -> Entry:
        supplied[passage.id] = passage
        return passage.entry(sources.count)

    live = [(index, mark) for index, mark in enumerate([*sources.marks, *sources.tried, *marks]) if sources.holds(mark)]
    entries = _entries(sources, adopted, [mark for _, mark in live], supply)
    if history.upgraded:
        carried = (entry for entry in entries if history.seq_of.get(entry.ref) == history.start)
        supplied |= {passage.id: passage.unsigned() for passage in history.passages(carried).values()}
    hidden = checkpoint.hidden if checkpoint else Hidden()
    for cut in cuts:
        hidden = _hide(hidden, (mark for index, mark in live if index < cut.marks))
        live = [(index, mark) for index, mark in live if index >= cut.marks]
        # The request that was the latest when the cut was made stays, though another may have come since.
        prompts = [entry.ref for entry in entries if entry.kind is Kind.USER]
        latest = [ref for ref in prompts if history.seq_of.get(ref, -1) <= cut.seq][-1:]
        entries, hidden = fold.cut(entries, hidden, cut.last_step, [supply(passage) for passage in cut.head], latest)
    hidden = _hide(hidden, (mark for _, mark in live))
    newest = cuts[-1] if cuts else checkpoint
    blocks, folded_at = (made.blocks, made.folded_at) if (made := newest or adopted) else ((), 0)
    context = like.rebuilt(_without_repeated_rules(entries), blocks, hidden)
    if newest is None:
        return Composed(context, supplied, str(history.start), None, folded_at)
    return Composed(context, supplied, newest.id, newest.change, folded_at)


def _hide(hidden: Hidden, marks: Iterable[Mark]) -> Hidden:
    for mark in marks:
        hidden = mark.applied_to(hidden)
    return hidden


def _without_repeated_rules(entries: Iterable[Entry]) -> Iterator[Entry]:
    """The later of the two goes, so that the cache holds."""
    known: dict[str, int] = {}
    for entry in entries:
        if entry.rules:
            if all(known.get(subject) == checksum for subject, checksum in entry.rules):
                continue
            known.update(entry.rules)
        yield entry


def _entries(
    sources: Sources, adopted: Adopted | None, marks: Sequence[Mark], supply: Callable[[Passage], Entry]
) -> list[Entry]:
    history = sources.history
    dropped = set(adopted.hidden if adopted else ())
    copies: dict[str, Copied] = {}
    for mark in marks:
        if isinstance(mark, Dropped):
            dropped.add(mark.ref)
            copies.pop(refs.source(mark.ref), None)
        elif isinstance(mark, Copied):
            dropped.add(refs.copy_ref(mark.ref))
            copies[mark.ref] = mark
    if not dropped and not adopted:
        return history.entries
    placed = [(history.seq_of[entry.ref], entry) for entry in history.entries if entry.ref not in dropped]
    placed += ((mark.seq, supply(sources.copy(ref, mark.step, mark.seq))) for ref, mark in copies.items())
    if adopted:
        placed += ((-1, supply(passage)) for passage in block_passages(adopted.blocks, "legacy"))
        for entry in history.entries:
            if text := adopted.retained.get(entry.ref):
                placed.append((history.seq_of[entry.ref], supply(own_passage(entry.ref, entry.step, "legacy", text))))
    return [entry for _, entry in sorted(placed, key=lambda pair: pair[0])]
