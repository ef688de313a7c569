"""`/compress` inside OpenCode."""

from contextlib import suppress

from foldline.core.engine import actions, changes
from foldline.core.engine.handlers import is_working, run_command
from foldline.core.engine.protocol import Action
from foldline.core.errors import FoldlineError
from foldline.core.session.session import Session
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
_ACTIONS: dict[str, commands.Action] = {"manage": "fold", "squash": "squash", "auto": "auto"}


def run_slash(session: Session, text: str) -> list[Action]:
    word, rest = [*text.split(maxsplit=1), "", ""][:2]
    working = is_working(session)
    try:
        answer, todo = _answer(session, word.lower(), rest, working)
    except FoldlineError as error:
        answer, todo = f"Foldline: {error}", []
    if not answer and not todo:
        answer = "Foldline: the agent is asked for the summary after this step."
    if working and session.info.parent:  # a note after its last step would cost its parent the answer
        return todo
    return [*todo, *([actions.notice(session, answer, idle=not working)] if answer else [])]


def _answer(session: Session, word: str, rest: str, working: bool) -> tuple[str, list[Action]]:
    if not session.settings.commands:
        raise FoldlineError('/compress is switched off by "commands": {"enabled": false} in compress.jsonc.')
    if word == "context":
        return reports.context_report(view_of(session)), []
    if word == "stats":
        return reports.stats_report(view_of(session)), []
    if word in ("", "help"):
        return HELP, []
    if word not in _ACTIONS:
        raise FoldlineError(f"{word[:40]!r} is not a /compress command.\n{HELP}")
    command = Command(session.id, _ACTIONS[word], rest)
    outcome, todo = run_command(session, command, working)
    with suppress(OSError):
        commands.start(command)
    if outcome:
        changes.finish(command.id, "done", outcome)
    return outcome or session.state.waiting.get(command.id, ""), todo
