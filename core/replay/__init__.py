"""What a recorded session would have cost under each policy."""

from foldline.core.replay.compare import what_if
from foldline.core.replay.playback import Outcome

__all__ = ["Outcome", "what_if"]
