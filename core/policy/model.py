"""A model's limits, and what its provider charges."""

import math
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase

from foldline.core.policy.settings import LocalModels

ASSUMED_WINDOW = 131_072
MINUTE, HOUR = 60, 3_600
_CLAUDE_VERSION = re.compile(r"(?:opus|sonnet|haiku|fable|mythos)-(\d{1,2})(?:[.-](\d{1,2}))?(?!\d)")


@dataclass(frozen=True, slots=True)
class Listing:
    """What OpenCode lists about a model, and what Foldline has learnt of it. Prices are per million tokens."""

    key: str  # provider/model
    context: int = 0
    input_limit: int = 0
    output_limit: int = 0
    input_price: float = 0
    output_price: float = 0
    read_price: float = 0
    write_price: float = 0
    anthropic_api: bool = False
    cache_seconds: float = 0
    loopback: bool = False
    catalogued: bool = False
    learnt_limit: int = 0
    refuses_clearing: bool = False

    @property
    def assumed(self) -> bool:
        return not (self.context or self.input_limit or self.learnt_limit)


@dataclass(frozen=True, slots=True)
class Tariff:
    """Prices per token: in dollars, or in input tokens where the model is not `priced`."""

    input: float
    output: float
    read: float
    write: float
    lifetime: float  # seconds after which the cache has surely expired
    anchored: bool  # a rewrite starts at the first change, not after the system prompt
    priced: bool = True

    def rewrite_cost(self, tokens: float) -> float:
        return tokens * (self.write - self.read)


@dataclass(frozen=True, slots=True)
class Model:
    key: str
    window: int
    output: int
    tariff: Tariff
    assumed: bool = False
    local: bool = False
    anthropic_api: bool = False
    clears: bool = False  # outputs are cleared by the server, since a stub would cost the thinking after it


def describe(listing: Listing, local_models: LocalModels) -> Model:
    local = any(fnmatchcase(listing.key, pattern) for pattern in local_models.models)
    known = [limit for limit in (listing.context, listing.input_limit, listing.learnt_limit) if limit > 0]
    return Model(
        key=listing.key,
        window=min(known, default=local_models.fallback_context_limit if local else ASSUMED_WINDOW),
        output=listing.output_limit or 32_000,
        tariff=_tariff(listing, local),
        assumed=listing.assumed,
        local=local,
        anthropic_api=listing.anthropic_api,
        clears=listing.anthropic_api and _binds_thinking(listing.key) and not listing.refuses_clearing,
    )


def _binds_thinking(key: str) -> bool:
    version = _CLAUDE_VERSION.search(key.lower())
    return version is not None and (int(version[1]), int(version[2] or 0)) >= (5, 1)


def _tariff(listing: Listing, local: bool) -> Tariff:
    if local:
        return Tariff(input=1, output=1, read=0, write=1, lifetime=math.inf, anchored=True, priced=False)
    priced = listing.input_price > 0
    unit = 1e-6 if priced else 1
    price = listing.input_price or 1
    return Tariff(
        input=price * unit,
        output=(listing.output_price or 5 * price) * unit,
        read=(listing.read_price or 0.1 * price) * unit,
        write=max(listing.write_price, price) * unit,
        lifetime=listing.cache_seconds or _lifetime(listing.key.lower()),
        anchored=listing.anthropic_api,
        priced=priced,
    )


def _lifetime(key: str) -> float:
    if "claude" in key or key.startswith("anthropic/"):
        return 5 * MINUTE
    if "gpt-" in key or key.startswith("openai/"):
        return 30 * MINUTE
    return 12 * HOUR if "deepseek" in key else HOUR
