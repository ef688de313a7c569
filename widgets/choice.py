"""Radio buttons on one line."""

from collections.abc import Sequence
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from foldline.widgets.lines import MUTED, line

_OPTION_WIDTH = 9


class Choice(Widget, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space,right,l", "cycle(1)", "Change"),
        Binding("left,h", "cycle(-1)", "Change back", show=False),
    ]

    class Changed(Message):
        pass

    def __init__(self, words: Sequence[str], value: str, id: str) -> None:
        super().__init__(id=id)
        self.words, self.value = words, value

    def action_cycle(self, by: int) -> None:
        self._choose(self.words.index(self.value) + by)

    def on_click(self, event: events.Click) -> None:
        self._choose(min(event.x // _OPTION_WIDTH, len(self.words) - 1))

    def _choose(self, index: int) -> None:
        self.value = self.words[index % len(self.words)]
        self.refresh()
        self.post_message(self.Changed())

    def render(self) -> Content:
        return line(
            *(
                (f"● {word}".ljust(_OPTION_WIDTH), "bold $primary")
                if word == self.value
                else (f"○ {word}".ljust(_OPTION_WIDTH), MUTED)
                for word in self.words
            )
        )
