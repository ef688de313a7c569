"""The footer: the keys that work now, as many as fit whole."""

from collections.abc import Iterator

from textual.binding import Binding
from textual.content import Content
from textual.style import Style

from foldline.widgets.lines import MUTED, Lines, leading, line, spread

_GAP = line("  ")


class Hints(Lines[tuple[Binding, ...]]):
    """The last hint is never dropped."""

    auto_links = False

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self._collect())
        self._collect()

    def _collect(self) -> None:
        shown = (active.binding for active in self.screen.active_bindings.values() if active.binding.show)
        by_action: dict[str, Binding] = {}
        for binding in shown:
            by_action.setdefault(binding.action, binding)
        self.show(tuple(by_action.values()))

    def draw(self, value: tuple[Binding, ...], width: int, height: int) -> Iterator[Content]:
        if value:
            *hints, last = map(self._hint, value)
            if width < 44 and value[-1].key == "question_mark":  # it explains itself
                last = last[:1]
            yield spread(leading(hints, width - last.cell_length - 2, _GAP), last, width)

    def _hint(self, binding: Binding) -> Content:
        hint = line((self.app.get_key_display(binding), "bold $accent"), (f" {binding.description.lower()}", MUTED))
        return hint.stylize(Style.from_meta({"@click": f"app.simulate_key({binding.key!r})"}))
