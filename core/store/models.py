"""The limits and prices of models. OpenCode's store has none, so those that the bridge reports are kept."""

from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from foldline.core.policy.model import Listing
from foldline.core.store import paths, records
from foldline.core.store.opencode_config import configured_model

_MADE_UP_CONTEXT = 200_000  # what OpenCode reports for a model that lists no limit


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


def configured_listing(key: str, directory: Path) -> Listing:
    """What the user's own config says, which is all that there is before the bridge has run."""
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


def reconciled(reported: Listing, directory: Path) -> Listing:
    """What the bridge reports, less a limit that OpenCode made up, with what has been learnt under the same limits."""
    unsure = reported.context == _MADE_UP_CONTEXT and not reported.catalogued and reported.output_limit == 32_000
    if unsure and not configured_listing(reported.key, directory).context:
        reported = replace(reported, context=0)
    known = stored_listing(reported.key)
    if known is None or (known.context, known.input_limit) != (reported.context, reported.input_limit):
        return reported
    return replace(reported, learnt_limit=known.learnt_limit, refuses_clearing=known.refuses_clearing)
