"""A model's limits, and what its provider charges."""

import math
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase

from foldline.core.policy.settings import LocalModels

ASSUMED_WINDOW = 131_072
MINUTE, HOUR = 60, 3_600
_CLAUDE_VERSION = re.compile(r"(?:claude|opus|sonnet|haiku|fable|mythos)-(\d{1,2})(?:[.-](\d{1,2}))?(?!\d)")
# A provider may put a maker or a region before the name, as in `openai/gpt-5` or `us.anthropic.claude-opus-5-5`.
_FAMILY = re.compile(r"(?:^|[/.:-])(claude|gpt(?=-\d)|gemini|deepseek)(?![a-z])")
_LIFETIMES = {"claude": 5 * MINUTE, "gpt": 30 * MINUTE, "deepseek": 12 * HOUR}
_NO_CHAT_TEMPLATE = ("claude", "gpt", "gemini")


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
    model_id: str = ""  # what the provider calls it. The key may be the user's alias
    replays: bool = False  # its provider starts over, and replays the history as flat text, after any change to it

    @property
    def name(self) -> str:
        return (self.model_id or self.key.partition("/")[2]).lower()

    @property
    def family(self) -> str:
        found = _FAMILY.search(self.name)
        return found[1] if found else ""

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
    replays: bool = False
    # A chat template may refuse a user message after a tool's result, or print the whole turn before it anew.
    templated: bool = True
    files: float = math.inf  # the most images and documents that one request may hold
    refused: bool = False  # the provider has just refused a larger request, so the window is no mere estimate

    @property
    def prunes(self) -> bool:
        """Whether a prune can pay for itself. On a local server it only adds prefill."""
        return not self.local and not self.replays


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
        clears=listing.anthropic_api and _binds_thinking(listing.name) and not listing.refuses_clearing,
        replays=listing.replays,
        templated=local or not (listing.replays or listing.family in _NO_CHAT_TEMPLATE),
    )


def _binds_thinking(name: str) -> bool:
    version = _CLAUDE_VERSION.search(name)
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
        lifetime=listing.cache_seconds or _LIFETIMES.get(listing.family, HOUR),
        anchored=listing.anthropic_api,
        priced=priced,
    )
