"""Which session this is, what its agent is doing, and whether the bridge is connected."""

from collections.abc import Iterator
from dataclasses import dataclass

from textual.content import Content

from foldline.core.policy.wording import one_line
from foldline.widgets.lines import Lines, join_fitting, line, muted, spread

_DOING = {"fold": "folding", "squash": "squashing", "handoff": "handing off"}


@dataclass(frozen=True, slots=True)
class Heading:
    title: str
    model: str
    busy: bool
    asking: str | None  # the kind of summary that the agent has been asked for
    connected: bool
    locked: bool


class Masthead(Lines[Heading]):
    def draw(self, value: Heading, width: int, height: int) -> Iterator[Content]:
        title, agent = line((one_line(value.title, 200), "bold")), _agent(value)
        bridge = line(("✓", "$success"), muted(" bridge")) if value.connected else line(("✗ no bridge", "$error"))
        mode = line(("locked", "$warning")) if value.locked else muted("following")
        if height > 1:
            yield spread(title, agent, width)
            yield spread(
                join_fitting([mode, muted(one_line(value.model))], width - bridge.cell_length - 1), bridge, width
            )
            return
        states = [agent, bridge] if value.connected else [bridge, agent]
        if value.locked:
            states.insert(1, mode)
        yield spread(title, join_fitting(states, width - min(title.cell_length, 18) - 1, line("  ")), width)


def _agent(heading: Heading) -> Content:
    if not heading.busy:
        return muted("○ idle")
    if heading.asking:
        return line((f"◆ {_DOING[heading.asking]}", "bold $secondary"))
    return line(("● working", "$success"))
