"""`/compress` inside OpenCode."""

from contextlib import suppress

from foldline.core.edits.proposals import propose
from foldline.core.engine import moves
from foldline.core.engine.managed import Managed
from foldline.core.engine.user_commands import is_working, run_command
from foldline.core.errors import FoldlineError
from foldline.core.host.api import Action
from foldline.core.state import commands
from foldline.core.state.commands import Command
from foldline.core.views import reports
from foldline.core.views.view import view_of

HELP = """\
/compress manage [instruction]: fold old history into a block now
/compress squash [instruction]: have the agent merge a range of blocks
/compress auto [status|on|off|threshold N|ratio N|profile NAME|reset]: this session's policy
/compress context: what fills the window
/compress stats: what was saved, here and in all sessions
/compress help: this list
Run `foldline` in another pane to watch, search, pin and undo."""
_VERBS: dict[str, commands.Verb] = {"manage": "fold", "squash": "squash", "auto": "auto"}


def run_slash(managed: Managed, text: str) -> list[Action]:
    word, rest = [*text.split(maxsplit=1), "", ""][:2]
    working = is_working(managed.session)
    try:
        answer, actions = _answer(managed, word.lower(), rest, working)
    except FoldlineError as error:
        answer, actions = f"Foldline: {error}", []
    if not answer and not actions:
        answer = "Foldline: the agent is asked for the summary after this step."
    if not answer or (working and managed.session.info.parent):  # a notice after its last step would cost its answer
        return actions
    return [*actions, *moves.notice(managed.session, answer, idle=not working)]


def _answer(managed: Managed, word: str, rest: str, working: bool) -> tuple[str, list[Action]]:
    session = managed.session
    if not session.settings.commands:
        raise FoldlineError('/compress is switched off by "commands": {"enabled": false} in compress.jsonc.')
    if word == "context":
        return reports.context_report(view_of(session)), []
    if word == "stats":
        return reports.stats_report(view_of(session)), []
    if word in ("", "help"):
        return HELP, []
    if word not in _VERBS:
        raise FoldlineError(f"{word[:40]!r} is not a /compress command.\n{HELP}")
    command = Command(session.id, _VERBS[word], rest)
    outcome, actions = propose(session, command).outcome, run_command(managed, command, working)
    with suppress(OSError):
        commands.start(command)
    if outcome:
        moves.finish(command.id, "done", outcome)
    return outcome, actions
