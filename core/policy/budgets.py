"""How large summaries, pins and answers may be."""

from foldline.core.policy.context import Context
from foldline.core.policy.model import Model
from foldline.core.policy.size import Limits, Scale
from foldline.core.policy.transcript import Hidden

MAX_SUMMARY_CHARS = 400_000
USUAL_SUMMARY_TOKENS = 2_000
_PIN_SHARE = 0.5  # of the room before a fold


def expected_summary(model: Model, usual: int = USUAL_SUMMARY_TOKENS) -> int:
    return min(usual, model.window // 16)


def fold_words(replaced: int, model: Model) -> int:
    """The length to ask for, where the summary replaces that many tokens."""
    return max(min(replaced // 8, model.window // 40, model.output // 3, 2_500), 150) // 50 * 50


def handoff_words(max_tokens: int) -> int:
    return max_tokens // 3


def retry_words(replaced: int) -> int:
    """The length to ask for after a summary was too long."""
    return min(replaced, MAX_SUMMARY_CHARS // 4) // 4


def longest_summary(replaced: int, room: int, commanded: bool) -> int:
    """A summary must be shorter than what it replaces. One that the user asked for may also fill the `room` left."""
    return replaced + (max(room, 0) if commanded else 0)


def pin_budget(context: Context, scale: Scale, limits: Limits) -> int:
    return max(round((limits.fold_at - scale.overhead - context.block_tokens * scale.ratio) * _PIN_SHARE), 0)


def answer_cap(listed: int, size: int, context: Context, model: Model, limits: Limits, most: int | None = None) -> int:
    """The cap on the reply to a request of `size` tokens, where OpenCode's own is `listed`.

    OpenCode works its cap out from the whole history, so it may leave too little room or too much. Where it sends
    none, the provider may refuse one.
    """
    if not listed:
        return 0
    room = min(model.output, limits.answer_room(size))
    if most is not None:
        return min(room, most)
    hides = bool(context.blocks) or context.hidden != Hidden()
    too_low = hides and listed < min(room, limits.window + limits.doubt - limits.ceiling)
    return room if too_low or listed > room else listed
