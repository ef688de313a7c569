"""What the screens ask of a session or the store. These block, so `Feed` runs them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from foldline.core.errors import FoldlineError
from foldline.core.host.api import Host, SessionInfo
from foldline.core.policy import overrides
from foldline.core.policy.describe import fold_ratio
from foldline.core.policy.figures import figures
from foldline.core.policy.refs import RefKind
from foldline.core.policy.transcript import Block, Entry
from foldline.core.policy.wording import one_line
from foldline.core.search import recall
from foldline.core.session.history import passages_between
from foldline.core.session.reader import SessionReader
from foldline.core.session.session import Session
from foldline.core.views.view import items_of, view_of
from foldline.widgets.gauge import Fill
from foldline.widgets.items import ItemRow
from foldline.widgets.sessions import SessionRow

STEPS_AT_ONCE = 40
_MATCHES = 40
_LEAD = 14  # characters before a match, in its excerpt


def context_items(session: Session, entries: Iterable[Entry] | None = None) -> list[ItemRow]:
    return [ItemRow(item.ref, item.source, item.label, item.tokens, item.status) for item in items_of(session, entries)]


def with_statuses(session: Session, rows: Sequence[ItemRow]) -> list[ItemRow]:
    statuses = {item.ref: item.status for item in items_of(session)}
    return [replace(row, status=statuses.get(row.ref)) for row in rows]


def covered_items(session: Session, block: Block, after_step: int) -> list[ItemRow]:
    """The next few steps of a block, with the messages before each."""
    last = min(after_step + STEPS_AT_ONCE, block.last_step)
    passages = passages_between(session.host, session.id, after_step, last)
    return with_statuses(session, context_items(session, [passage.entry(session.count) for passage in passages]))


def matches(session: Session, query: str) -> list[ItemRow]:
    rows = []
    for match in recall.search(session, query, _MATCHES):
        found, start = match.original, max(match.at - _LEAD, 0)
        excerpt = one_line(found.text[start : start + 400], 200)
        size = round(session.count(found.text) * session.scale.ratio)
        rows.append(ItemRow(found.ref, found.source, one_line(found.target), size, None, excerpt, match.at))
    return with_statuses(session, rows)


def policy_preview(session: Session, words: Sequence[str]) -> Fill:
    view = view_of(session)
    settings = overrides.change(overrides.Overrides(), words).over(view.settings)
    shown = figures(session.context, session.scale, session.model, settings)
    return Fill(shown, settings, view.reported, view.model.assumed, fold_ratio(settings, view.model))


def offered_sessions(host: Host, shown: str | None) -> list[SessionRow]:
    """The most recently active first, each followed by its subagents."""
    sessions = host.sessions()
    known = {info.id for info in sessions}
    children: dict[str | None, list[SessionInfo]] = {}
    for info in sessions:
        children.setdefault(info.parent if info.parent in known else None, []).append(info)
    rows, stack = [], [(info, 0) for info in reversed(children.get(None, []))]
    while stack:
        info, depth = stack.pop()
        fork = info.fork_of is not None
        rows.append(
            SessionRow(info.id, info.title, info.directory.name, info.active, info.busy, depth, fork, info.id == shown)
        )
        stack += ((child, depth + 1) for child in reversed(children.get(info.id, [])))
    return rows


def measured(host: Host, row: SessionRow) -> SessionRow:
    """With the fill that its gauge would show."""
    try:
        session = SessionReader(host, row.id).read()
        copied = host.counts(row.id, host.forked_at(session.info) + 1)[RefKind.STEP] if row.fork else 0
    except FoldlineError:
        return replace(row, fill=0)  # opening it will say why
    session.history.leave_bookmark()
    fill = session.size / session.model.window
    return replace(row, fill=fill, steps=session.history.step - copied)
