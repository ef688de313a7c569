"""The app: which session it shows, its theme, and the keys that work everywhere."""

import asyncio
import os
import signal
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from textual.app import App, SystemCommand
from textual.await_complete import AwaitComplete
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.theme import Theme

import foldline
from foldline.app.pane import themes
from foldline.app.pane.feed import Feed
from foldline.app.pane.interface import PaneInterface
from foldline.app.pane.reader import Missing, Reader, Snapshot
from foldline.app.pane.screens.base import LiveScreen, described_bindings
from foldline.app.pane.screens.dashboard import Dashboard
from foldline.app.pane.threads import DaemonExecutor
from foldline.core.state.commands import Command
from foldline.core.state.preferences import Preferences, load_preferences, save_preferences
from foldline.widgets.timeline import Folded


class Pane(App[None]):
    TITLE = "Foldline"
    CSS_PATH = Path(foldline.__file__).parent / "styles" / "pane.tcss"
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("t", "switch_theme", "Theme", show=False, tooltip="Switch between light and dark"),
        Binding("colon,ctrl+p", "command_palette", "Palette", show=False, tooltip="Find any action by name"),
        Binding("ctrl+c", "quit", "Quit", show=False, priority=True, system=True),
        Binding("question_mark", "help", "Help", tooltip="List the keys"),
    ]

    def __init__(self, reader: Reader, locked: str | None = None) -> None:
        # Under NO_COLOR, Textual draws shades of grey unless it is told to use the terminal's own colours.
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self.animation_level = "none"
        self.feed = Feed(self, reader)
        self.locked = locked
        self.state: Snapshot | Missing | None = None
        self.register_theme(themes.DARK)
        self.register_theme(themes.LIGHT)
        saved = load_preferences().theme
        self.theme = self._saved_theme = saved if saved in self.available_themes else themes.DARK.name

    def get_default_screen(self) -> Screen[None]:
        return Dashboard()

    def on_load(self) -> None:
        asyncio.get_running_loop().set_default_executor(DaemonExecutor())

    def on_mount(self) -> None:
        self.feed.start(self._wanted_session, self._show)
        self.theme_changed_signal.subscribe(self, self._save_theme)
        if not self.is_headless:
            with suppress(NotImplementedError):  # Windows has no signal handlers on the event loop
                asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self.exit)

    def on_unmount(self) -> None:
        self.feed.close()

    def on_app_focus(self) -> None:
        self.feed.read_soon()

    @property
    def snapshot(self) -> Snapshot | None:
        return self.state if isinstance(self.state, Snapshot) else None

    def _wanted_session(self) -> str | None:
        """The session to read, or None for the active one. An open screen or dialog keeps its session."""
        held = self.snapshot.view.info.id if self.snapshot and len(self.screen_stack) > 1 else None
        return self.locked or held

    def _show(self, state: Snapshot | Missing) -> None:
        if state != self.state:
            self.state = state
            self._redraw()

    def _redraw(self) -> None:
        if self.is_running and self.state:
            for screen in self.screen_stack:
                if isinstance(screen, LiveScreen) and screen.is_mounted:
                    screen.show(self.state)

    def pop_screen(self) -> AwaitComplete:
        """Never pops the dashboard. Textual's palette would, as it closes itself twice on a quick double Enter."""
        return super().pop_screen() if len(self.screen_stack) > 1 else AwaitComplete()

    def lock(self, session: str | None) -> None:
        self.locked = session
        self._redraw()
        self.feed.read_now()

    async def confirm(self, command: Command, covers: Sequence[Folded] = ()) -> None:
        from foldline.app.pane.screens.confirm import Confirm

        await self.push_screen(Confirm(command, covers))

    def action_switch_theme(self) -> None:
        self.theme = (themes.LIGHT if self.current_theme.dark else themes.DARK).name

    async def _save_theme(self, theme: Theme) -> None:
        if theme.name != self._saved_theme:
            self._saved_theme = theme.name
            await self.feed.call(save_preferences, Preferences(theme.name))

    def action_help(self) -> None:
        from foldline.app.pane.screens.help import Help

        self.push_screen(Help(described_bindings(self.screen)))

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for keys, active in described_bindings(screen):
            binding = active.binding
            if binding.tooltip and binding.action != "command_palette":
                action = partial(self.call_later, self.run_action, binding.action, active.node)
                yield SystemCommand(f"{binding.description} ({keys})", binding.tooltip, action)
        yield SystemCommand("More themes", "Choose among all themes", self.action_change_theme)


if TYPE_CHECKING:
    _: type[PaneInterface] = Pane  # the screens cast the app to this interface, so mypy checks here that it fits
