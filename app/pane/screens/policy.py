"""A dialog that sets this session's policy, and previews it on the gauge and in a replay of the session."""

import asyncio
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Input, Label, Static

from foldline.app.pane import present, queries
from foldline.app.pane.screens.base import Dialog
from foldline.core.errors import FoldlineError
from foldline.core.policy import overrides
from foldline.core.policy.describe import fold_ratio
from foldline.core.policy.wording import printable
from foldline.core.replay import what_if
from foldline.core.state.commands import Command
from foldline.core.views.view import View
from foldline.widgets.bills import Bill, Bills, BillTable
from foldline.widgets.choice import Choice
from foldline.widgets.field import Field
from foldline.widgets.gauge import Gauge
from foldline.widgets.hints import Hints
from foldline.widgets.lines import line
from foldline.widgets.work import restart

_TYPING_PAUSE = 0.3  # seconds without typing before a replay starts


class Policy(Dialog[None]):
    AUTO_FOCUS = "#threshold"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "apply", "Accept"),
        Binding("ctrl+r", "reset", "Reset", priority=True),
        Binding("down,tab", "app.focus_next", "Next", priority=True),
        Binding("up", "app.focus_previous", show=False, priority=True),
    ]

    def __init__(self, view: View) -> None:
        super().__init__()
        self._view, settings = view, view.settings
        self._before = {
            "threshold": f"{settings.threshold:,}",
            "ratio": f"{fold_ratio(settings, view.model) * 100:g}%",
            "auto": "on" if settings.auto else "off",
            "profile": settings.profile,
        }

    def compose(self) -> ComposeResult:
        before = self._before
        controls = (
            Field(before["threshold"], id="threshold"),
            Field(before["ratio"], id="ratio"),
            Choice(("on", "off"), before["auto"], "auto"),
            Choice(("exact", "lean"), before["profile"], "profile"),
        )
        with VerticalScroll(classes="dialog", can_focus=False) as dialog:
            dialog.border_title = "Policy for this session"
            yield Gauge()
            for name, control in zip(before, controls, strict=True):
                yield Horizontal(Label(name.capitalize()), control, classes="setting")
            yield Static(id="mistake")
            yield Bills()
            yield Hints()

    def on_mount(self) -> None:
        self.query_one(Gauge).show(present.fill(self._view))
        self.query_one(Bills).show(BillTable((), self._before["profile"]))

    def _changed_words(self) -> list[str]:
        """The changed settings, as arguments of `foldline auto`. The others go on following compress.jsonc."""
        words: list[str] = []
        for control in (*self.query(Field), *self.query(Choice)):
            name = str(control.id)
            if control.value != self._before[name]:
                words += [control.value] if name == "auto" else [name, "".join(control.value.split())]
        return words

    @on(Input.Changed)
    @on(Choice.Changed)
    def _changed(self) -> None:
        restart(self, self._preview)

    async def _preview(self) -> None:
        feed, session, mistake = self.pane.feed, self._view.info.id, self.query_one("#mistake", Static)
        try:
            fill = await feed.query_session(session, queries.policy_preview, self._changed_words())
            mistake.display = False
            self.query_one(Gauge).show(fill)
            await asyncio.sleep(_TYPING_PAUSE)
            outcomes = await feed.aside(what_if, session, fill.settings, self._view.model)
        except FoldlineError as error:
            mistake.display = True
            mistake.update(line(printable(str(error))))
            return
        bills = tuple(Bill(one.policy, one.bill, one.priced, one.summaries, one.peak) for one in outcomes)
        self.query_one(Bills).show(BillTable(bills, fill.settings.profile))

    @on(Input.Submitted)
    def action_apply(self) -> None:
        try:
            overrides.change(overrides.Overrides(), words := self._changed_words())
        except FoldlineError:
            self.app.bell()  # the preview already shows the error
        else:
            self._send(" ".join(words))

    def action_reset(self) -> None:
        self._send("reset")

    def _send(self, words: str) -> None:
        if self.is_active:
            if words:
                self.app.run_worker(self.pane.feed.submit(Command(self._view.info.id, "auto", words)))
            self.dismiss()
