"""Providers' error bodies: a few that are built in, or those of a file."""

import json
from dataclasses import dataclass
from pathlib import Path

from foldline.core.errors import FoldlineError


@dataclass(frozen=True)
class Wording:
    overflow: bool
    body: str


def _error(message: str) -> str:
    return json.dumps({"error": {"message": message, "type": "invalid_request_error"}})


BUILT_IN = (
    Wording(True, _error("prompt is too long: 213462 tokens > 200000 maximum")),
    Wording(True, _error("Your input exceeds the context window of this model")),
    Wording(True, _error("the request exceeds the available context size, try increasing it")),
    Wording(True, _error("Prompt exceeds max length")),
    Wording(False, _error("Invalid 'tools': array too long. Expected an array with maximum length 128.")),
    Wording(False, _error("Your credit balance is too low to access the Anthropic API.")),
)


def read_wordings(file: Path) -> list[Wording]:
    wordings = []
    for number, line in enumerate(file.read_text("utf-8", "replace").rstrip().split("\n"), 1):
        try:
            row = json.loads(line)
        except ValueError:
            row = None
        match row:
            case {"kind": "overflow" | "other" as kind, "body": str(body)}:
                wordings.append(Wording(kind == "overflow", body))
            case _:
                raise FoldlineError(f'{file}:{number} must be like {{"kind": "overflow" or "other", "body": "…"}}.')
    return wordings
