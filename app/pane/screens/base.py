"""What the screens and dialogs share."""

from typing import Any, ClassVar, TypeVar, cast

from textual import events
from textual.app import ComposeResult
from textual.binding import ActiveBinding, Binding, BindingType
from textual.screen import ModalScreen, Screen

from foldline.app.pane import present
from foldline.app.pane.interface import PaneInterface
from foldline.app.pane.reader import Missing, Snapshot
from foldline.core.policy.wording import printable
from foldline.widgets.hints import Hints
from foldline.widgets.notices import Notices

T = TypeVar("T")


def key(keys: str, action: str, name: str, tooltip: str, show: bool = True) -> Binding:
    """A priority binding. Textual finishes its action before the next key, so keys typed in a burst act in order."""
    return Binding(keys, action, name, show=show, priority=True, tooltip=tooltip)


def described_bindings(screen: Screen[Any]) -> list[tuple[str, ActiveBinding]]:
    """Each of Foldline's own actions on this screen, with its keys."""
    by_action: dict[str, list[ActiveBinding]] = {}
    for active in screen.active_bindings.values():
        own = active.binding.tooltip or active.binding.priority
        if own and not active.binding.system and active.binding.key != "ctrl+q":
            by_action.setdefault(active.binding.action, []).append(active)
    show = screen.app.get_key_display
    return [
        (" ".join(sorted((show(one.binding) for one in same), key=_letters_first)), same[0])
        for same in by_action.values()
    ]


def _letters_first(shown: str) -> tuple[int, str]:
    return len(shown), shown


class LiveScreen(Screen[None]):
    """A full screen that is redrawn as the session changes, with notices and key hints at the bottom."""

    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (100, "-wide")]  # noqa: RUF012

    @property
    def pane(self) -> PaneInterface:
        return cast(PaneInterface, self.app)

    def compose(self) -> ComposeResult:
        yield from self.body()
        yield Notices()
        yield Hints()

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def on_mount(self) -> None:
        if self.pane.state:
            self.call_next(self.show, self.pane.state)

    def show(self, state: Snapshot | Missing) -> None:
        self.query_one(Notices).show(present.notices(state) if isinstance(state, Snapshot) else ())

    def copy(self, text: str, what: str) -> None:
        self.app.copy_to_clipboard(text)
        self.notify(f"Copied {what}.", timeout=2, markup=False)


class DetailScreen(LiveScreen):
    """A screen that opens over the dashboard, and stays on one session."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "dismiss", "Back", tooltip="Close this screen")]

    def __init__(self, session: str) -> None:
        super().__init__()
        self.session = session

    def show_error(self, error: Exception) -> None:
        self.notify(printable(str(error)), severity="error", markup=False)


class Dialog(ModalScreen[T]):
    """A box over the current screen. Esc or a click outside it closes it."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Close", priority=True)]

    @property
    def pane(self) -> PaneInterface:
        return cast(PaneInterface, self.app)

    def on_click(self, event: events.Click) -> None:
        if event.widget is self:
            self.dismiss()
