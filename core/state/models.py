"""The limits and prices of models: as the bridge has reported them, or else from OpenCode's catalogue and config."""

from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from foldline.core.disk import paths, records
from foldline.core.host.opencode2.config import ConfiguredModel, configured_model
from foldline.core.host.opencode2.store import Database
from foldline.core.policy.model import Listing

_MADE_UP_LIMITS = (200_000, 32_000)  # what OpenCode reports for a model that lists none


def models_dir() -> Path:
    return paths.state_dir() / "models"


def listing_path(key: str) -> Path:
    return models_dir() / f"{quote(key, safe='')}.json"


def known_models() -> list[Listing]:
    return records.read_all(models_dir(), Listing)


def stored_listing(key: str) -> Listing | None:
    try:
        return records.read(listing_path(key), Listing)
    except records.Unreadable:
        return None  # the bridge reports it again


def remember(listing: Listing) -> None:
    records.write(listing_path(listing.key), listing)


def _configured(key: str, directory: Path) -> ConfiguredModel:
    provider, _, model = key.partition("/")
    return configured_model(directory, provider, model) or ConfiguredModel()


def _amount(entry: Any, *keys: str) -> float:
    for key in keys:
        entry = entry.get(key) if isinstance(entry, dict) else None
    entry = next(iter(entry.values()), 0) if isinstance(entry, dict) else entry  # a price for each cache lifetime
    return entry if isinstance(entry, int | float) else 0


def listing_for(database: Database, key: str, directory: Path) -> Listing:
    if stored := stored_listing(key):
        return stored
    own, listed = _configured(key, directory), database.catalogued(key)
    return Listing(
        key,
        context=own.context_limit or int(_amount(listed, "limit", "context")),
        input_limit=own.input_limit or int(_amount(listed, "limit", "input")),
        output_limit=own.output_limit or int(_amount(listed, "limit", "output")),
        input_price=own.input_price or _amount(listed, "cost", "text", "input", "price"),
        output_price=own.output_price or _amount(listed, "cost", "text", "output", "price"),
        read_price=own.cache_read_price or _amount(listed, "cost", "text", "input", "cache", "read"),
        write_price=own.cache_write_price or _amount(listed, "cost", "text", "input", "cache", "write"),
        anthropic_api=key.startswith("anthropic/"),
    )


def reconciled(reported: Listing, directory: Path) -> Listing:
    """What the bridge reports, less a limit that OpenCode made up, with what has been learnt under the same limits."""
    unsure = (reported.context, reported.output_limit) == _MADE_UP_LIMITS and not reported.catalogued
    if unsure and not _configured(reported.key, directory).context_limit:
        reported = replace(reported, context=0)
    known = stored_listing(reported.key)
    if known is None or (known.context, known.input_limit) != (reported.context, reported.input_limit):
        return reported
    return replace(reported, learnt_limit=known.learnt_limit, refuses_clearing=known.refuses_clearing)
