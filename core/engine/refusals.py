"""Learns from a request that the provider refused."""

import re
from contextlib import suppress
from dataclasses import replace

from foldline.core.engine import changes
from foldline.core.policy.model import Listing
from foldline.core.policy.size import Reading
from foldline.core.store import models
from foldline.core.store.session import Session

_MAX_RETRIES = 4
_TOO_LARGE = re.compile(
    r"context.{0,12}(length|window|size|limit)|(prompt|input|request).{0,30}too.(long|large)|too many (input )?tokens"
    r"|token limit|(prompt|input).{0,40}(exceeds|longer than).{0,40}(tokens?|length)|maximum (prompt|input) length",
    re.IGNORECASE,
)
_NOT_SIZE = re.compile(r"rate.limit|per (minute|day)|quota", re.IGNORECASE)
_UNKNOWN_FIELD = re.compile(
    r"context.management|anthropic-beta|extra inputs|(unknown|unrecognized) (field|param)", re.I
)
_LIMITS = (
    re.compile(r"(?:>|\\u003e) ?(\d[\d,]{3,10})"),
    re.compile(r"(?:maximum|limit|only|context (?:length|size|window))[^\d.]{0,40}(\d[\d,]{3,10})", re.IGNORECASE),
)


def recover(session: Session, status: int, body: str, clearing: bool) -> bool:
    """Whether the request is worth making again."""
    sent, state = session.state.sent, session.state
    if sent is None or not session.settings.enabled or state.refusals >= _MAX_RETRIES:
        return False
    if clearing and _UNKNOWN_FIELD.search(body):
        _learn(session, replace(session.listing, refuses_clearing=True))
    elif status == 413 or (_TOO_LARGE.search(body) and not _NOT_SIZE.search(body)):
        size, floor = session.scale.size(session.context), session.scale.overhead
        stated = next((int(found[1].replace(",", "")) for pattern in _LIMITS if (found := pattern.search(body))), 0)
        limit = stated if stated > floor else round(size * 0.85)
        if limit <= floor:
            return False
        if limit < session.model.window:
            _learn(session, replace(session.listing, learnt_limit=limit))
            changes.notify(
                session,
                f"Foldline: {session.model.key} refused a request for its size. Using a window of {limit:,} tokens.",
            )
        if size <= session.limits.ceiling:  # so the estimate was too low
            state.reading = Reading(
                sent.model, sent.step, max(limit, session.model.window), sent.estimate, sent.checkpoint
            )
    else:
        return False
    state.refusals += 1
    return True


def _learn(session: Session, listing: Listing) -> None:
    with suppress(OSError):
        models.remember(listing)
    session.refresh(listing)
