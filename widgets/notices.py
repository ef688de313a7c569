"""The progress of the user's commands, and any problems with the set-up."""

from dataclasses import dataclass

from textual.content import Content
from textual.widgets import Static

from foldline.core.policy.wording import one_line
from foldline.widgets.lines import DOT, MUTED, line

_STAGE_GLYPHS = {
    "queued": ("◌", MUTED),
    "running": ("◐", "$primary"),
    "done": ("✓", "$success"),
    "failed": ("✗", "$error"),
    "problem": ("!", "$warning"),
}


@dataclass(frozen=True, slots=True)
class Notice:
    stage: str  # a key of _STAGE_GLYPHS
    text: str
    action: str = ""


class Notices(Static):
    _shown: tuple[Notice, ...] = ()

    def show(self, notices: tuple[Notice, ...]) -> None:
        if notices != self._shown:
            self._shown = notices
            self.display = bool(notices)
            self.update(Content("\n").join(map(_notice, notices)))


def _notice(notice: Notice) -> Content:
    glyph, style = _STAGE_GLYPHS[notice.stage]
    lead = f"{glyph} {notice.action} {notice.stage}" if notice.action else glyph
    return line((lead, f"bold {style}"), DOT if notice.action and notice.text else " ", one_line(notice.text, 400))
