"""A model of a provider's prompt cache. It holds the last request, and each request renews it."""

import math
from itertools import takewhile

from foldline.core.policy.context import Context
from foldline.core.policy.model import Tariff


class Cache:
    def __init__(self, tariff: Tariff, preamble: int) -> None:
        self._tariff, self._preamble = tariff, preamble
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
            return self._preamble + self._tokens
        return self._preamble + (change if self._tariff.anchored else 0)

    def _first_change(self, new: Context) -> int | None:
        """The tokens before it."""
        old = self._context
        index = old.first_change(new, self._entries)
        if index is None:
            return None
        entry, offset = old.entries[index], old.offsets[index]
        if index < len(new.entries) and new.entries[index] is entry and new.body(entry) == old.body(entry):
            same = takewhile(lambda out: old.shown(out, entry.step) == new.shown(out, entry.step), entry.outputs)
            offset += old.body(entry) + sum(old.shown(output, entry.step) for output in same)
        return offset
