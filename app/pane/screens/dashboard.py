"""The main screen. It imports the other screens only as they open, to keep first paint quick."""

from typing import ClassVar

from textual import on
from textual.app import ComposeResult, SuspendNotSupported
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical
from textual.widgets import Static

from foldline.app.pane import present
from foldline.app.pane.reader import Missing, Snapshot
from foldline.app.pane.screens.base import LiveScreen, key
from foldline.core.errors import FoldlineError
from foldline.core.policy.wording import printable
from foldline.core.state.commands import Command, Verb
from foldline.widgets.blocks import Blocks
from foldline.widgets.chart import Chart
from foldline.widgets.gauge import Gauge
from foldline.widgets.lines import line, muted
from foldline.widgets.masthead import Masthead
from foldline.widgets.savings import Savings
from foldline.widgets.timeline import Folded, Timeline

_ACTIONS_WITHOUT_A_SESSION = ("sessions", "lock", "app.quit")


class Dashboard(LiveScreen):
    AUTO_FOCUS = "Timeline"
    VERTICAL_BREAKPOINTS = [(0, "-tiny"), (16, "-short"), (24, "-medium"), (30, "-tall"), (38, "-full")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        key("f", "fold", "Fold", "Have the agent fold old history now"),
        key("v", "range", "Range", "Start or drop a range of blocks"),
        key("s", "squash", "Squash", "Have the agent merge the range into one block"),
        key("a", "auto", "Auto", "Switch automatic folds on or off"),
        key("i", "inspect", "Inspect", "List what the model sees"),
        key("slash", "search", "Search", "Search what is hidden from the model"),
        key("o", "sessions", "Sessions", "Choose another session"),
        key("p", "policy", "Policy", "Set the threshold, ratio and profile"),
        key("x", "prune", "Prune", "Prune stale outputs now"),
        key("enter", "open", "Open", "Open the block, with its original steps"),
        key("y", "copy", "Copy", "Copy the block's summary", show=False),
        key("e", "edit", "Edit", "Edit the block's summary in $EDITOR", show=False),
        key("u", "unsquash", "Unsquash", "Bring back the blocks that this one merged", show=False),
        key("U", "unfold", "Unfold", "Bring back the steps of the newest block", show=False),
        key("c", "chart", "Chart", "Show the chart, and why things were pruned", show=False),
        key("l", "lock", "Lock", "Stay on this session, or follow OpenCode again", show=False),
        Binding("escape", "drop_range", show=False, priority=True, system=True),
        key("q", "app.quit", "Quit", "Close the pane; Foldline goes on working"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._session = ""
        self._drafts: dict[str, str] = {}  # edited summaries by block id, so that `e` can reopen a cancelled edit

    def body(self) -> ComposeResult:
        yield Masthead()
        with Container(id="board"):
            with Vertical(id="meters"):
                yield Gauge(classes="panel")
                yield Chart(classes="panel")
                yield Savings(classes="panel")
            yield Blocks()
        yield Static(id="missing")

    @property
    def timeline(self) -> Timeline:
        return self.query_one(Timeline)

    def show(self, state: Snapshot | Missing) -> None:
        super().show(state)
        session = state.view.info.id if isinstance(state, Snapshot) else ""
        self.set_class(not session, "-missing")
        if session != self._session:
            self._session = session
            self.timeline.show(())
            self.set_focus(self.timeline)
            self.refresh_bindings()
        if isinstance(state, Missing):
            logo = line(("◆─◆─", "$secondary"), ("○─", "$primary"), ("●", "$success"), ("  Foldline", "bold"))
            words = line(logo, "\n\n", (state.title, "bold $accent"), "\n", muted(printable(state.advice)))
            self.query_one("#missing", Static).update(words)
            return
        self.query_one(Masthead).show(present.heading(state, self.pane.locked is not None))
        self.query_one(Gauge).show(present.fill(state.view))
        self.query_one(Savings).show(present.account(state))
        self.query_one(Blocks).show(present.timeline(state))
        if state.course:
            self.query_one(Chart).show(present.plot(state.view, state.course))

    def on_resize(self) -> None:
        self.call_after_refresh(self._refocus)

    def _refocus(self) -> None:
        """Gives the focus back to the timeline, which loses it while the pane is too small to show it."""
        if self.focused is None:
            self.set_focus(self.timeline)

    def on_screen_resume(self) -> None:
        self.pane.feed.read_soon()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return bool(self._session) or action in _ACTIONS_WITHOUT_A_SESSION

    def _require_block(self) -> Folded | None:
        """The selected block. If there is none, tells the user why."""
        if self.timeline.selected is None:
            self.notify("There are no blocks yet. Press f to fold.", timeout=3)
        return self.timeline.selected

    async def _confirm_for_block(self, action: Verb, block: Folded | None, text: str = "") -> None:
        await self.pane.confirm(Command(self._session, action, text, (block.block.id,) if block else ()))

    async def action_fold(self) -> None:
        await self.pane.confirm(Command(self._session, "fold"))

    async def action_prune(self) -> None:
        await self.pane.confirm(Command(self._session, "prune"))

    def action_range(self) -> None:
        if self._require_block():
            self.timeline.set_range(not self.timeline.blocks_in_range)

    def action_drop_range(self) -> None:
        self.timeline.set_range(False)

    async def action_squash(self) -> None:
        blocks = self.timeline.blocks_in_range
        self.timeline.set_range(False)
        await self.pane.confirm(Command(self._session, "squash", blocks=tuple(row.block.id for row in blocks)), blocks)

    async def action_unsquash(self) -> None:
        await self._confirm_for_block("unsquash", self.timeline.selected)

    async def action_unfold(self) -> None:
        await self._confirm_for_block("unfold", self.timeline.selected)

    def action_auto(self) -> None:
        self.run_worker(self.pane.feed.toggle_auto(self._session))

    def action_copy(self) -> None:
        if row := self._require_block():
            self.copy(row.block.summary, f"the summary of {row.label}")

    async def action_edit(self) -> None:
        from foldline.app.editor import edit_text

        if not (row := self._require_block()):
            return
        failure, text = "", self._drafts.get(row.block.id, row.block.summary)
        try:
            with self.app.suspend():  # Textual does not resume if an error leaves this block, so catch it inside
                try:
                    text = self._drafts[row.block.id] = edit_text(text)
                except FoldlineError as error:
                    failure = str(error)
        except SuspendNotSupported:
            failure = "This terminal cannot be handed to an editor. Use `foldline edit`."
        if failure or text.strip() == row.block.summary.strip():
            self.notify(printable(failure) or "The summary is unchanged.", markup=False)
        else:
            await self._confirm_for_block("edit", row, text)

    def action_lock(self) -> None:
        self.pane.lock(None if self.pane.locked else self._session or None)

    @on(Timeline.Opened)
    async def action_open(self) -> None:
        from foldline.app.pane.screens.block import BlockScreen

        if row := self._require_block():
            await self.app.push_screen(BlockScreen(self._session, row))

    async def action_inspect(self) -> None:
        from foldline.app.pane.screens.inspector import Inspector

        await self.app.push_screen(Inspector(self._session))

    async def action_search(self) -> None:
        from foldline.app.pane.screens.search import Search

        await self.app.push_screen(Search(self._session))

    async def action_chart(self) -> None:
        from foldline.app.pane.screens.chart import ChartScreen

        await self.app.push_screen(ChartScreen(self._session))

    async def action_sessions(self) -> None:
        from foldline.app.pane.screens.picker import Picker

        await self.app.push_screen(Picker(self._session))

    async def action_policy(self) -> None:
        from foldline.app.pane.screens.policy import Policy

        if snapshot := self.pane.snapshot:
            await self.app.push_screen(Policy(snapshot.view))
