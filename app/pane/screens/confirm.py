"""Says what a command would do and cost, and sends it on Enter."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Input, Static

from foldline.app.pane.screens.base import Dialog
from foldline.core.errors import FoldlineError
from foldline.core.policy.wording import one_line, printable, tokens
from foldline.core.state.commands import MAX_INSTRUCTION, Command
from foldline.widgets.field import Field
from foldline.widgets.hints import Hints
from foldline.widgets.lines import line, muted
from foldline.widgets.timeline import Folded
from foldline.widgets.work import restart


class Confirm(Dialog[None]):
    AUTO_FOCUS = "Field"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "accept", "Accept")]

    def __init__(self, command: Command, covers: Sequence[Folded]) -> None:
        super().__init__()
        self._command, self._covers = command, covers
        self._refused = False

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog", can_focus=False) as dialog:
            dialog.border_title = self._command.action.capitalize()
            yield Static(muted("…"), id="proposal")
            if self._command.needs_model:
                yield Field(placeholder="Instruction (optional)", max_length=MAX_INSTRUCTION)
            yield Hints()

    def on_mount(self) -> None:
        restart(self, self._propose)

    async def _propose(self) -> None:
        preview = self.query_one("#proposal", Static)
        try:
            proposal = await self.pane.feed.call(self.pane.feed.reader.propose, self._command)
        except FoldlineError as error:
            self._refused = True
            self.add_class("-refused")
            self.set_focus(None)
            preview.update(line(("✗ ", "bold $error"), printable(str(error))))
        else:
            what = line((printable(proposal.what), "bold"))
            preview.update(Content("\n").join([what, *self._covered_blocks(), muted(proposal.effect)]))

    def _covered_blocks(self) -> list[Content]:
        if not (covers := self._covers):
            return []
        rows = [line((f"  {row.label} ", "bold $secondary"), one_line(row.block.topic)) for row in covers]
        steps = f"{covers[0].block.first_step}–{covers[-1].block.last_step}"
        return [*rows, muted(f"They cover steps {steps} in {tokens(sum(row.tokens for row in covers))} tokens.")]

    def on_input_submitted(self) -> None:
        self.action_accept()

    def action_accept(self) -> None:
        if not self.is_active:
            return
        if not self._refused:
            text = self.query_one(Input).value.strip() if self._command.needs_model else self._command.text
            self.app.run_worker(self.pane.feed.submit(replace(self._command, text=text)))
        self.dismiss()
