"""Which of Foldline's own tools a request offers."""

from foldline.core.policy.context import Context
from foldline.core.policy.settings import Settings
from foldline.core.policy.transcript import OWN_TOOLS, Kind

_ALL = sorted({*OWN_TOOLS, "recall"})
MOST_TOOLS = 128  # OpenAI and others refuse a request with more
_LOOP = 3  # failed calls in a row


def withheld(context: Context, settings: Settings, other_tools: int, commanded: bool) -> list[str]:
    # An agent with no tools may run on a model that takes none.
    no_room = not other_tools or MOST_TOOLS - len(_ALL) < other_tools <= MOST_TOOLS
    if not settings.enabled or settings.permission == "deny" or no_room:
        return _ALL
    newest = context.entries[-_LOOP:]
    looping = len(newest) == _LOOP and all(entry.kind is Kind.OWN for entry in newest)
    return sorted(OWN_TOOLS) if looping and not commanded else []
