"""The figures by which the bridge keeps a session in its window with no engine. They are written into its file."""

from foldline.core.policy.model import ASSUMED_WINDOW
from foldline.core.policy.tools import MOST_TOOLS

COMPACT_AT = 0.85  # of the window: where OpenCode's own compaction is called on

FIGURES = {
    "assumedWindow": ASSUMED_WINDOW,
    "compactAt": COMPACT_AT,
    "bytesPerToken": 3.5,
    "fileBytes": 6_000,  # stands in for an image or a document
    "mostTools": MOST_TOOLS,
    "shares": (0.6, 0.35, 0.15),  # of a request that was too large, at each attempt
}
