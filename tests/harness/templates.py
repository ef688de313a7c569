"""What the chat templates of local models demand of a conversation, and what they leave out of it."""

from collections.abc import Sequence

from foldline.demo.prompt import Message, Part, Refusal


def check_alternation(messages: Sequence[Message]) -> None:
    """Mistral's rule. Calls and results take no turn."""
    turns = (message.role for message in messages if message.role in ("user", "assistant") and not message.calls)
    if any((role == "user") != (turn % 2 == 0) for turn, role in enumerate(turns)):
        raise Refusal(
            "After the optional system message, conversation roles must alternate user and assistant roles except for "
            "tool calls and results."
        )


def without_earlier_reasoning(parts: Sequence[Part]) -> list[Part]:
    """Qwen's template prints reasoning only after the last user message."""
    last = max((index for index, part in enumerate(parts) if part.role == "user"), default=0)
    return [part for index, part in enumerate(parts) if part.kind != "reasoning" or index > last]
