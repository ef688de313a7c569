"""What can go wrong at the provider, for one session."""

import json
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Failure:
    """An error in the provider's own words.

    With the delivery `status`, it is the HTTP response, or an `error` event on a WebSocket. With `stream`, the request
    is accepted, and the wire's own error event follows.
    """

    body: str
    status: int = 400
    delivery: Literal["status", "stream"] = "status"

    @property
    def error(self) -> dict[str, Any]:
        """The body's error object, with at least a message, for an event to carry."""
        try:
            parsed = json.loads(self.body)
        except ValueError:
            parsed = None
        error = parsed.get("error", parsed) if isinstance(parsed, dict) else self.body
        return {"message": "", **error} if isinstance(error, dict) else {"message": str(error)}


@dataclass(frozen=True)
class Faults:
    real_limit: int | None = None  # in place of the model's
    overflow: Failure | None = None  # the answer above the real limit, in place of the wire's own
    max_images: int | None = None
    truncates_at: int | None = None  # keeps this many tokens, reports them as usage, and refuses no size
    failure: Failure | None = None  # the answer to the next requests, whatever their size; titles are spared
    times: int | None = None  # how many requests get `failure`; by default, all
