"""The limits and prices of models: as the bridge has reported them, or else from OpenCode's catalogue and config."""

from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from foldline.core.disk import paths, records
from foldline.core.host.api import Host
from foldline.core.policy.model import Listing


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


def listing_for(host: Host, key: str, directory: Path) -> Listing:
    return stored_listing(key) or host.listing(key, directory)


def with_lessons(reported: Listing) -> Listing:
    """What the bridge reports, with what refusals have taught under the same limits."""
    known = stored_listing(reported.key)
    if known is None or (known.context, known.input_limit) != (reported.context, reported.input_limit):
        return reported
    return replace(reported, learnt_limit=known.learnt_limit, refuses_clearing=known.refuses_clearing)
