"""A snapshot of one session: all that the app, `status` and `/compress context` show."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from foldline.core.errors import FoldlineError
from foldline.core.host.api import SessionInfo
from foldline.core.policy import overrides, refs
from foldline.core.policy.context import Context
from foldline.core.policy.figures import Figures, figures
from foldline.core.policy.model import Model
from foldline.core.policy.refs import label
from foldline.core.policy.settings import Settings
from foldline.core.policy.tally import Tally
from foldline.core.policy.transcript import Block, Entry, Kind, Status
from foldline.core.policy.turn import AskKind
from foldline.core.policy.wording import one_line
from foldline.core.session.session import Session
from foldline.core.state import commands


@dataclass(frozen=True, slots=True)
class ShownBlock:
    label: str
    block: Block
    tokens: int


@dataclass(frozen=True, slots=True)
class View:
    info: SessionInfo
    model: Model
    settings: Settings  # with the session's overrides, queued ones included
    figures: Figures
    reported: bool  # the size rests on the provider's count of this very context, but for the newest step
    blocks: tuple[ShownBlock, ...]
    step: int
    tally: Tally
    requested: float  # when the cache was last renewed
    asking: AskKind | None
    problems: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Item:
    """One thing that the model sees."""

    ref: str  # `Session.original` gives its text
    source: str  # a tool's name, or the kind of message
    label: str
    status: Status
    tokens: int


def view_of(session: Session, exact: Context | None = None) -> View:
    context, scale, state = session.context, session.scale, session.state
    settings = _with_queued_policy(session)
    sizes = {entry.ref: context.body(entry) for entry in context.entries[: len(context.blocks)]}
    return View(
        info=session.info,
        model=session.model,
        settings=settings,
        figures=figures(context, scale, session.model, settings, exact),
        reported=scale.counted(context),
        blocks=tuple(
            ShownBlock(label(index), block, round(sizes.get(label(index), 0) * scale.ratio))
            for index, block in enumerate(context.blocks)
        ),
        step=session.history.step,
        tally=state.tally,
        requested=session.requested,
        asking=state.turn.ask.kind if state.turn.ask else None,
        problems=session.problems,
    )


def _with_queued_policy(session: Session) -> Settings:
    """A policy change waits for an engine, but it is what the next request will follow."""
    own = session.terms.overrides
    for command in commands.queued():
        if command.session == session.id and command.action == "auto":
            with suppress(FoldlineError):
                own = overrides.change(own, command.text.split())
    return own.over(session.terms.configured)


def items_of(session: Session, entries: Iterable[Entry] | None = None) -> list[Item]:
    """The context in order, or else these entries in full, as if nothing in them were hidden."""
    context, ratio, items = session.context if entries is None else Context(entries), session.scale.ratio, []
    topics = {label(index): block.topic for index, block in enumerate(context.blocks)}
    for entry in context.entries:
        if entry.kind is Kind.FRAME:
            continue
        source = "assistant" if entry.kind in (Kind.STEP, Kind.OWN) else str(entry.kind)
        words = topics.get(entry.ref) or entry.label or ", ".join(output.tool for output in entry.outputs)
        size = round(context.body(entry) * ratio)
        items.append(Item(refs.source(entry.ref), source, one_line(words), context.status(entry), size))
        for output in entry.outputs:
            size = round(context.shown(output, entry.step) * ratio)
            items.append(Item(output.ref, output.tool, one_line(output.target), context.status(entry, output), size))
    return items
