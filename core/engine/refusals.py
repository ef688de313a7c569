"""Learns from a request that the provider refused."""

import re
from contextlib import suppress
from dataclasses import replace

from foldline.core.engine import changes
from foldline.core.policy.guard import plan_media_drop
from foldline.core.policy.model import Listing
from foldline.core.policy.size import Reading
from foldline.core.store import models
from foldline.core.store.session import Session
from foldline.core.store.state import Sent

_MAX_RETRIES = 4
_TOO_LARGE = re.compile(
    r"context.{0,12}(length|window|size|limit)|(prompt|input|request).{0,30}too.(long|large)|too many (input )?tokens"
    r"|model token limit|(prompt|input).{0,40}(exceeds|longer than).{0,40}(tokens?|length)"
    r"|maximum (prompt|input) length",
    re.IGNORECASE,
)
_NOT_SIZE = re.compile(r"rate.limit|per (min|day)|daily|monthly|quota|credit|billing|please wait", re.IGNORECASE)
_UNKNOWN_FIELD = re.compile(r"context.management|anthropic-beta|extra inputs|un(known|recognized) (field|param)", re.I)
_LIMITS = (
    re.compile(r"(?:>|\\u003e) ?(\d[\d,]{3,10})"),
    re.compile(r"(?:maximum|limit|only|context (?:length|size|window))[^\d.]{0,40}(\d[\d,]{3,10})", re.IGNORECASE),
)


def recover(session: Session, status: int, body: str, clearing: bool) -> bool:
    """Whether the request is worth making again."""
    sent, state = session.state.sent, session.state
    if sent is None or not session.settings.enabled or state.refusals >= _MAX_RETRIES or _NOT_SIZE.search(body):
        return False
    stated = next((int(found[1].replace(",", "")) for pattern in _LIMITS if (found := pattern.search(body))), 0)
    stated = stated if "token" in body.lower() or status != 413 else 0  # a 413 usually counts bytes
    if clearing and _UNKNOWN_FIELD.search(body):
        _learn(session, replace(session.listing, refuses_clearing=True))
    elif status == 413 and not stated and (rescue := plan_media_drop(session.context)):
        why = f"{', '.join(rescue.actions)}: the provider refused the request's size in bytes"
        changes.apply(session, [session.mark("guard", clips=dict(rescue.hidden.clips), reason=why)])
    elif not (status == 413 or _TOO_LARGE.search(body)) or not _shrink(session, sent, stated):
        return False
    state.refusals += 1
    return True


def _shrink(session: Session, sent: Sent, stated: int) -> bool:
    state, size, floor = session.state, session.scale.size(session.context), session.scale.overhead
    accepted = state.reading.reported if state.reading and state.reading.model == sent.model else 0
    limit = stated if stated > floor else max(round(size * 0.85), accepted if accepted < size else 0)
    if limit <= floor:
        return False
    if limit < session.model.window:
        # Only a limit that the provider names, and has kept to, holds for other sessions too.
        if limit == stated >= accepted:
            state.guessed_limits.pop(sent.model, None)
            _learn(session, replace(session.listing, learnt_limit=limit))
        else:
            state.guessed_limits[sent.model] = limit
            session.recompose()
        changes.notify(session, f"Foldline: {sent.model} refused a request for its size. Using a window of {limit:,}.")
    if size <= session.limits.ceiling:  # so the estimate was too low
        state.reading = Reading(sent.model, sent.step, max(limit, session.model.window), sent.estimate, sent.checkpoint)
    return True


def _learn(session: Session, listing: Listing) -> None:
    with suppress(OSError):
        models.remember(listing)
    session.refresh(listing)
