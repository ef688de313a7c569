"""What a screen may ask of the app. The app imports the screens, so they import this in place of the app."""

from collections.abc import Sequence
from typing import Protocol

from foldline.app.pane.feed import Feed
from foldline.app.pane.reader import Missing, Snapshot
from foldline.core.state.commands import Command
from foldline.widgets.timeline import Folded


class PaneInterface(Protocol):
    @property
    def feed(self) -> Feed:
        """Runs a screen's queries and commands off the event loop."""

    @property
    def state(self) -> Snapshot | Missing | None:
        """The result of the newest read, or None before the first."""

    @property
    def snapshot(self) -> Snapshot | None:
        """The same as `state`, but None unless there is a session to show."""

    @property
    def locked(self) -> str | None:
        """The id of the session that the pane is locked to, or None while it follows the active one."""

    def lock(self, session: str | None) -> None:
        """Stays on `session`. With None, follows the active session again."""

    async def confirm(self, command: Command, covers: Sequence[Folded] = ()) -> None:
        """Opens the dialog that previews `command` and sends it. `covers` are the blocks that a squash would merge.

        This is a call and not a message, so that the dialog is open before the next key is handled.
        """
