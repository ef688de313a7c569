"""OpenCode 2 as a `Host`: its store, and the checkpoints, models and calls that go with it."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from foldline.core.disk import records
from foldline.core.host.api import Action
from foldline.core.host.base import UNNAMED_NOTE, call, configured
from foldline.core.host.checkpoint import Checkpoint
from foldline.core.host.config import ConfiguredModel
from foldline.core.host.opencode2 import notes
from foldline.core.host.opencode2.store import Store
from foldline.core.host.passages import Passage
from foldline.core.host.rows import Compaction
from foldline.core.host.sqlite import Sqlite
from foldline.core.policy import refs
from foldline.core.policy.model import Listing
from foldline.core.policy.refs import RefKind

_MADE_UP_LIMITS = (200_000, 32_000)  # what OpenCode reports for a model that lists none
_REPEATED_OUTPUT_CHARS = 1_250  # OpenCode keeps this much of each output behind its own summary
_CATALOGUE = """SELECT json_extract(body, ?) FROM (SELECT json_extract(value, '$.body') AS body FROM kv
    WHERE key = 'models-dev:v2:catalog') WHERE json_valid(body)"""


class OpenCode2(Store):
    stacks_checkpoints = False

    def __init__(self, sql: Sqlite) -> None:
        super().__init__(sql)
        self._catalogue: dict[str, Any] = {}

    def carried(self, checkpoint: Checkpoint, last_step: int) -> Iterator[Passage]:
        for passage in super().carried(checkpoint, last_step):
            is_note = refs.kind_of(passage.ref) is RefKind.NOTE
            yield replace(passage, rules=notes.rules_in(passage.text)) if is_note else passage

    def repeated(self, session: str, compaction: Compaction) -> str:
        first = self.seq_of(compaction.keeps_from)
        texts: list[str] = []
        for row in () if first is None else self.rows(session, first - 1, compaction.seq):
            if not isinstance(row, Compaction) and (passage := row.passage(UNNAMED_NOTE, 0)):
                texts += (passage.body, *(call.text[:_REPEATED_OUTPUT_CHARS] for call in passage.calls()))
        return "\n".join(texts)

    def checkpoint_result(self, title: str, blocks: str, rest: str, checkpoint: Checkpoint) -> dict[str, Any]:
        text = "\n\n".join(filter(None, (blocks, rest)))
        return {"summary": title, "metadata": {"recent": text, "foldline": records.versioned(checkpoint)}}

    def _catalogued(self, key: str) -> ConfiguredModel:
        if key not in self._catalogue:
            provider, _, model = key.replace('"', "").partition("/")
            self._catalogue[key] = json.loads(self._sql.value(_CATALOGUE, f'$."{provider}".models."{model}"') or "null")
        entry = self._catalogue[key]
        return ConfiguredModel(
            context_limit=int(_amount(entry, "limit", "context")),
            input_limit=int(_amount(entry, "limit", "input")),
            output_limit=int(_amount(entry, "limit", "output")),
            input_price=_amount(entry, "cost", "text", "input", "price"),
            output_price=_amount(entry, "cost", "text", "output", "price"),
            cache_read_price=_amount(entry, "cost", "text", "input", "cache", "read"),
            cache_write_price=_amount(entry, "cost", "text", "input", "cache", "write"),
        )

    def believable(self, reported: Listing, directory: Path) -> Listing:
        unsure = (reported.context, reported.output_limit) == _MADE_UP_LIMITS and not reported.catalogued
        made_up = unsure and not configured(reported.key, directory).context_limit
        return replace(reported, context=0) if made_up else reported

    def halt(self, session: str, last_notice: str, wakes_again: bool) -> list[Action]:
        # With `resume`, what has just been steered in is still answered. A queued prompt needs a wake of its own: a
        # notice that was delivered before gives one, and adds nothing.
        wake = call("synthetic", session, id=last_notice, text="") if wakes_again and last_notice else []
        return [*call("interrupt", session, resume=True), *wake]

    def remind(self, session: str, note: str) -> list[Action]:
        """Otherwise OpenCode would add its reminder of Plan mode after the answer, and get a second answer."""
        wanted = notes.starts_plan_mode(note) and not any(map(notes.is_plan_reminder, self.waiting_notes(session)))
        return call("synthetic", session, text=note, resume=False) if wanted else []


def _amount(entry: Any, *keys: str) -> float:
    for key in keys:
        entry = entry.get(key) if isinstance(entry, dict) else None
    entry = next(iter(entry.values()), 0) if isinstance(entry, dict) else entry  # a price for each cache lifetime
    return entry if isinstance(entry, int | float) else 0
