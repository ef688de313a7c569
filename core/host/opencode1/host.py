"""OpenCode 1.x as a `Host`: its store, and the checkpoints, models and calls that go with it."""

import json
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from foldline.core.disk import paths, records
from foldline.core.host.api import Action
from foldline.core.host.base import call
from foldline.core.host.checkpoint import Checkpoint
from foldline.core.host.config import ConfiguredModel, model_fields
from foldline.core.host.opencode1.store import Store
from foldline.core.host.rows import Compaction
from foldline.core.policy.model import Listing


class OpenCode1(Store):
    stacks_checkpoints = True

    def repeated(self, session: str, compaction: Compaction) -> str:
        return ""  # its tail is sent as the rows themselves

    def checkpoint_result(self, title: str, blocks: str, rest: str, checkpoint: Checkpoint) -> dict[str, Any]:
        """The blocks are the summary, which is all that OpenCode's own summarizer and an upgrade keep."""
        metadata = {"recent": rest, "foldline": records.versioned(checkpoint)}
        return {"title": title, "summary": blocks or title, "metadata": metadata}

    def _catalogued(self, key: str) -> ConfiguredModel:
        path = paths.cache_dir("models.json")
        return _catalogued(path, records.stamp(path), key)

    def believable(self, reported: Listing, directory: Path) -> Listing:
        return reported

    def halt(self, session: str, last_notice: str, wakes_again: bool) -> list[Action]:
        return call("interrupt", session)

    def remind(self, session: str, note: str) -> list[Action]:
        return []  # OpenCode adds its reminder of Plan mode to every request


@lru_cache(maxsize=64)
def _catalogued(path: Path, version: object, key: str) -> ConfiguredModel:
    provider, _, model = key.partition("/")
    with suppress(OSError, ValueError):
        return ConfiguredModel(**model_fields(json.loads(path.read_bytes()), provider, model))
    return ConfiguredModel()
