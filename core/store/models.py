"""The limits and prices of models. OpenCode's store has none, so those that the bridge reports are kept."""

from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from foldline.core.policy.model import Listing
from foldline.core.store import paths, records


def models_dir() -> Path:
    return paths.state_dir() / "models"


def _path(key: str) -> Path:
    return models_dir() / f"{quote(key, safe='')}.json"


def known_models() -> list[Listing]:
    return records.read_all(models_dir(), Listing)


def stored_listing(key: str) -> Listing | None:
    try:
        return records.read(_path(key), Listing)
    except records.Unreadable:
        return None  # the bridge reports it again


def remember(listing: Listing) -> None:
    records.write(_path(listing.key), listing)


def configured_listing(key: str, directory: Path) -> Listing:
    """What the user's own config says, which is all that there is before the bridge has run."""
    from foldline.core.store.opencode_config import configured_model

    provider, _, model = key.partition("/")
    found = configured_model(directory, provider, model)
    if found is None:
        return Listing(key)
    return Listing(
        key,
        context=found.context_limit or 0,
        input_limit=found.input_limit or 0,
        output_limit=found.output_limit or 0,
        input_price=found.input_price or 0,
        output_price=found.output_price or 0,
        read_price=found.cache_read_price or 0,
        write_price=found.cache_write_price or 0,
    )


def listing_for(key: str, directory: Path) -> Listing:
    return stored_listing(key) or replace(
        configured_listing(key, directory), anthropic_api=key.startswith("anthropic/")
    )
