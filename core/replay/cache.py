"""A model of a provider's prompt cache. It holds the last request, and each request renews it."""

import math

from foldline.core.policy.context import Context
from foldline.core.policy.model import Tariff


class Cache:
    def __init__(self, tariff: Tariff, fixed: int) -> None:
        self._tariff, self._fixed = tariff, fixed
        self._context = Context()
        self._entries = self._tokens = 0  # of the context when it was sent: it has grown since
        self.renewed = -math.inf

    def send(self, context: Context, time: float) -> int:
        """How many of this request's tokens are read from the cache."""
        cached = 0 if time - self.renewed > self._tariff.lifetime or not self._entries else self._prefix(context)
        self._context, self._entries, self._tokens = context, len(context.entries), context.tokens
        self.renewed = time
        return cached

    def _prefix(self, context: Context) -> int:
        change = None if context is self._context else self._first_change(context)
        if change is None:
            return self._fixed + self._tokens
        return self._fixed + (change if self._tariff.anchored else 0)

    def _first_change(self, new: Context) -> int | None:
        """The tokens before it."""
        old = self._context
        for index, entry in enumerate(old.entries[: self._entries]):
            offset = old.offsets[index]
            if index == len(new.entries) or new.entries[index] is not entry or new.body(entry) != old.body(entry):
                return offset
            offset += old.body(entry)
            for output in entry.outputs:
                shown = old.shown(output, entry.step)
                if shown != new.shown(output, entry.step):
                    return offset
                offset += shown
        return None
