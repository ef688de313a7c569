"""Which session this is, what its agent is doing, and whether the bridge is there."""

from collections.abc import Iterator
from dataclasses import dataclass

from textual.content import Content

from foldline.core.policy.wording import one_line
from foldline.widgets.lines import Lines, leading, line, muted, spread

_DOING = {"fold": "folding", "squash": "squashing", "handoff": "handing off"}


@dataclass(frozen=True, slots=True)
class Heading:
    title: str
    model: str
    busy: bool
    asking: str | None
    connected: bool
    locked: bool


class Masthead(Lines[Heading]):
    def draw(self, value: Heading, width: int, height: int) -> Iterator[Content]:
        title, agent = line((one_line(value.title, 200), "bold")), _agent(value)
        bridge = line(("✓", "$success"), muted(" bridge")) if value.connected else line(("✗ no bridge", "$error"))
        mode = line(("locked", "$warning")) if value.locked else muted("following")
        if height > 1:
            yield spread(title, agent, width)
            yield spread(leading([mode, muted(one_line(value.model))], width - bridge.cell_length - 1), bridge, width)
            return
        states = [agent, bridge] if value.connected else [bridge, agent]
        if value.locked:
            states.insert(1, mode)
        yield spread(title, leading(states, width - min(title.cell_length, 18) - 1, line("  ")), width)


def _agent(heading: Heading) -> Content:
    if not heading.busy:
        return muted("○ idle")
    if heading.asking:
        return line((f"◆ {_DOING[heading.asking]}", "bold $secondary"))
    return line(("● working", "$success"))
