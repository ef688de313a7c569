"""The pieces of stored JSON that every version of OpenCode spells alike."""

import json
from pathlib import Path
from typing import Any

import msgspec

from foldline.core.host.api import SessionInfo, UnknownFormat
from foldline.core.policy.tally import Usage

MALFORMED = (ValueError, LookupError, TypeError, AttributeError, msgspec.ValidationError)


def parse(text: str) -> Any:
    try:
        return msgspec.json.decode(text)  # twice as fast
    except msgspec.DecodeError:
        return json.loads(text)  # which takes the lone surrogates of text that was cut short


def model_key(ref: dict[str, Any] | None) -> str:
    return f"{ref['providerID']}/{ref['id']}" if ref else ""


def usage_of(tokens: dict[str, Any]) -> Usage:
    cache, output = tokens.get("cache") or {}, tokens.get("output", 0) + tokens.get("reasoning", 0)
    return Usage(int(tokens.get("input", 0)), int(output), int(cache.get("read", 0)), int(cache.get("write", 0)))


def session_of(
    session: str,
    title: str | None,
    directory: str,
    parent: str | None,
    fork_of: str | None,
    model: str | None,
    revert: str | None,
    created: int,
    active: int,
    busy: int,
) -> SessionInfo:
    try:
        key = model_key(json.loads(model or "null"))
        undone_from = (json.loads(revert or "null") or {}).get("messageID")
    except MALFORMED as error:
        raise UnknownFormat(f"session {session}") from error
    name, place = title or "Untitled", Path(directory)
    return SessionInfo(session, name, place, parent, fork_of, key, undone_from, created / 1e3, active / 1e3, bool(busy))
