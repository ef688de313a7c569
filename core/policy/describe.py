"""A session's auto policy, as the user is shown it."""

from foldline.core.policy.model import Model
from foldline.core.policy.settings import Settings


def fold_ratio(settings: Settings, model: Model) -> float:
    """The share of the window that applies to this model: a local one hands off at a threshold of its own."""
    return settings.local.threshold / 100 if model.local else settings.ratio


def describe_policy(settings: Settings, model: Model) -> str:
    return (
        f"Auto fold is {'on' if settings.auto else 'off'}: at {fold_ratio(settings, model) * 100:g}% of the window "
        f"or {settings.threshold:,} tokens, whichever comes first, with the {settings.profile} profile."
    )
