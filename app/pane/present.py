"""A snapshot, as the values that the widgets draw."""

from foldline.app.pane.reader import Snapshot
from foldline.core.policy import marks
from foldline.core.policy.describe import fold_ratio
from foldline.core.policy.wording import tokens
from foldline.core.state.commands import Command
from foldline.core.views.series import Course
from foldline.core.views.view import View
from foldline.widgets.chart import Plot
from foldline.widgets.gauge import Fill
from foldline.widgets.masthead import Heading
from foldline.widgets.notices import Notice
from foldline.widgets.savings import Account
from foldline.widgets.timeline import Folded, Guarded, TimelineRow, Unfolded

_GUARDS_BETWEEN_BLOCKS = 2
_TRIMS = 100
_NO_BRIDGE = "No bridge: open OpenCode here, or run `foldline install`."


def heading(snapshot: Snapshot, locked: bool) -> Heading:
    view = snapshot.view
    return Heading(view.info.title, view.model.key, view.info.busy, view.asking, snapshot.connected, locked)


def fill(view: View) -> Fill:
    return Fill(view.figures, view.settings, view.reported, view.model.assumed, fold_ratio(view.settings, view.model))


def plot(view: View, course: Course) -> Plot:
    return Plot(course.sizes, course.events, view.figures.limits.fold_at)


def trims(course: Course) -> str:
    """As Markdown, the newest first."""
    entries = (
        f"- **{mark.kind.capitalize()}** after step {mark.step:,} freed {tokens(mark.freed)} tokens: {mark.reason}."
        for mark in reversed(course.trims[-_TRIMS:])
    )
    return "\n".join(entries) or "None yet."


def account(snapshot: Snapshot) -> Account:
    view, course = snapshot.view, snapshot.course or Course(hit_rate=snapshot.view.tally.hit_rate)
    return Account(view.model, view.figures.pending, view.tally, course.hit_rate, course.spent, view.requested)


def timeline(snapshot: Snapshot) -> list[TimelineRow]:
    view = snapshot.view
    trimmed = snapshot.course.trims if snapshot.course else ()
    guards = [Guarded(mark.step + 1, mark.reason) for mark in trimmed if isinstance(mark, marks.Guarded)]
    rows: list[TimelineRow] = []
    for shown in view.blocks:
        earlier = [guard for guard in guards if guard.step <= shown.block.last_step]
        rows += (*earlier[-_GUARDS_BETWEEN_BLOCKS:], Folded(shown.label, shown.block, shown.tokens))
        guards = guards[len(earlier) :]
    rows += guards[-_GUARDS_BETWEEN_BLOCKS:]
    return [*rows, Unfolded(view.figures.unfolded, tail=False), Unfolded(view.figures.tail, tail=True)]


def notices(snapshot: Snapshot) -> tuple[Notice, ...]:
    """The most pressing first."""
    shown = [Notice("problem", "OpenCode's store is locked. This is the last view.")] if snapshot.stale else []
    shown += (_progress(command, snapshot.connected) for command in reversed(snapshot.commands))
    shown += (Notice("problem", problem) for problem in snapshot.view.problems)
    return tuple(shown or ([] if snapshot.connected else [Notice("problem", _NO_BRIDGE)]))


def _progress(command: Command, connected: bool) -> Notice:
    text = command.message
    if command.stage == "queued" and not connected:
        text = "until OpenCode's next request"
    elif command.stage == "running" and command.needs_model:
        text = "the agent is writing the summary"
    return Notice(command.stage, text, command.action)
