"""The footer: the keys that work now, as many as fit whole."""

from collections.abc import Iterator

from textual.binding import Binding
from textual.content import Content
from textual.style import Style

from foldline.widgets.lines import MUTED, Lines, join_fitting, line, spread

_GAP = line("  ")
_ALWAYS_SHOWN = {"escape": 1, "question_mark": 2}  # with their order at the right end


class Hints(Lines[tuple[Binding, ...]]):
    """A narrow pane drops hints from the right, but always keeps those for Esc and help."""

    auto_links = False

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self._collect())
        self._collect()

    def _collect(self) -> None:
        shown = (active.binding for active in self.screen.active_bindings.values() if active.binding.show)
        by_action: dict[str, Binding] = {}
        for binding in shown:
            by_action.setdefault(binding.action, binding)
        self.show(tuple(sorted(by_action.values(), key=lambda binding: _ALWAYS_SHOWN.get(binding.key, 0))))

    def draw(self, value: tuple[Binding, ...], width: int, height: int) -> Iterator[Content]:
        hints = [self._hint(binding) for binding in value if binding.key not in _ALWAYS_SHOWN]
        kept = [self._hint(binding) for binding in value if binding.key in _ALWAYS_SHOWN]
        if width < 44 and value and value[-1].key == "question_mark":  # "?" is clear without its label
            kept[-1] = kept[-1][:1]
        last = _GAP.join(kept)
        yield spread(join_fitting(hints, width - last.cell_length - 2, _GAP), last, width)

    def _hint(self, binding: Binding) -> Content:
        hint = line((self.app.get_key_display(binding), "bold $accent"), (f" {binding.description.lower()}", MUTED))
        return hint.stylize(Style.from_meta({"@click": f"app.simulate_key({binding.key!r})"}))
