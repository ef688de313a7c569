"""The footer: the keys that work now, as many as fit whole."""

from collections.abc import Iterator

from textual.binding import Binding
from textual.content import Content
from textual.style import Style

from foldline.widgets.lines import MUTED, Lines, leading, line, spread

_GAP = line("  ")
_LAST = {"escape": 1, "question_mark": 2}


class Hints(Lines[tuple[Binding, ...]]):
    """The way back and the way to help are never dropped."""

    auto_links = False

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self._collect())
        self._collect()

    def _collect(self) -> None:
        shown = (active.binding for active in self.screen.active_bindings.values() if active.binding.show)
        by_action: dict[str, Binding] = {}
        for binding in shown:
            by_action.setdefault(binding.action, binding)
        self.show(tuple(sorted(by_action.values(), key=lambda binding: _LAST.get(binding.key, 0))))

    def draw(self, value: tuple[Binding, ...], width: int, height: int) -> Iterator[Content]:
        hints = [self._hint(binding) for binding in value if binding.key not in _LAST]
        ways_out = [self._hint(binding) for binding in value if binding.key in _LAST]
        if width < 44 and value and value[-1].key == "question_mark":  # it explains itself
            ways_out[-1] = ways_out[-1][:1]
        last = _GAP.join(ways_out)
        yield spread(leading(hints, width - last.cell_length - 2, _GAP), last, width)

    def _hint(self, binding: Binding) -> Content:
        hint = line((self.app.get_key_display(binding), "bold $accent"), (f" {binding.description.lower()}", MUTED))
        return hint.stylize(Style.from_meta({"@click": f"app.simulate_key({binding.key!r})"}))
