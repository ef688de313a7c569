"""OpenCode 2 as a `Host`: its store, and the checkpoints, models and calls that go with it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from foldline.core.disk import records
from foldline.core.host import bridge
from foldline.core.host.api import Action
from foldline.core.host.checkpoint import Checkpoint, new_id
from foldline.core.host.opencode2 import notes
from foldline.core.host.config import ConfiguredModel, configured_model
from foldline.core.host.opencode2.decode import OWN_COMPACTION
from foldline.core.host.opencode2.store import Store
from foldline.core.host.passages import Message, Passage
from foldline.core.host.rows import Compaction
from foldline.core.policy import refs
from foldline.core.policy.model import Listing
from foldline.core.policy.owner import NoticeFacts
from foldline.core.policy.refs import RefKind

_MADE_UP_LIMITS = (200_000, 32_000)  # what OpenCode reports for a model that lists none
_REPEATED_OUTPUT_CHARS = 1_250  # OpenCode keeps this much of each output behind its own summary
_UNNAMED_NOTE = refs.name(RefKind.NOTE, 0)


class OpenCode2(Store):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._catalogued = cache(self.catalogued)

    def carried(self, checkpoint: Checkpoint, last_step: int) -> Iterator[Passage]:
        groups: list[list[Message]] = []
        for message in checkpoint.messages:
            if message["role"] == "tool" and groups:
                groups[-1].append(message)
            else:
                groups.append([message])
        step = 0
        for group in groups:
            # The bridge adds the newest response on its own when the engine is away.
            is_response = group[0]["role"] == "assistant"
            unnamed = (refs.name(RefKind.STEP, last_step), last_step) if is_response else (_UNNAMED_NOTE, step)
            ref, step = checkpoint.refs.get(group[0].get("id", ""), unnamed)
            passage = Passage(ref, step, group)
            yield replace(passage, rules=notes.rules_in(passage.text)) if refs.kind_of(ref) is RefKind.NOTE else passage

    def repeated(self, session: str, compaction: Compaction) -> str:
        first = self.seq_of(compaction.keeps_from)
        texts: list[str] = []
        for row in () if first is None else self.rows(session, first - 1, compaction.seq):
            if not isinstance(row, Compaction) and (passage := row.passage(_UNNAMED_NOTE, 0)):
                texts += (passage.body, *(call.text[:_REPEATED_OUTPUT_CHARS] for call in passage.calls()))
        return "\n".join(texts)

    def checkpoint_result(self, summary: str, text: str, checkpoint: Checkpoint) -> dict[str, Any]:
        return {"summary": summary, "metadata": {"recent": text, "foldline": records.versioned(checkpoint)}}

    def listing(self, key: str, directory: Path) -> Listing:
        own, listed = _configured(key, directory), self._catalogued(key)
        return Listing(
            key,
            context=own.context_limit or int(_amount(listed, "limit", "context")),
            input_limit=own.input_limit or int(_amount(listed, "limit", "input")),
            output_limit=own.output_limit or int(_amount(listed, "limit", "output")),
            input_price=own.input_price or _amount(listed, "cost", "text", "input", "price"),
            output_price=own.output_price or _amount(listed, "cost", "text", "output", "price"),
            read_price=own.cache_read_price or _amount(listed, "cost", "text", "input", "cache", "read"),
            write_price=own.cache_write_price or _amount(listed, "cost", "text", "input", "cache", "write"),
            anthropic_api=key.startswith("anthropic/"),
        )

    def believable(self, reported: Listing, directory: Path) -> Listing:
        unsure = (reported.context, reported.output_limit) == _MADE_UP_LIMITS and not reported.catalogued
        made_up = unsure and not _configured(reported.key, directory).context_limit
        return replace(reported, context=0) if made_up else reported

    def notify(self, session: str, shown: str, facts: NoticeFacts) -> list[Action]:
        return _notice(session, shown, facts, wakes=False)

    def wake(self, session: str, shown: str, facts: NoticeFacts) -> list[Action]:
        return _notice(session, shown, facts, wakes=True)

    def resume(self, session: str, shown: str, text: str = "") -> list[Action]:
        if text:
            return _call("synthetic", session, text=text, description=shown)
        return self.wake(session, shown, NoticeFacts(resumes=True))

    def halt(self, session: str, last_notice: str, wakes_again: bool) -> list[Action]:
        # With `resume`, what has just been steered in is still answered. A queued prompt needs a wake of its own: a
        # notice that was delivered before gives one, and adds nothing.
        wake = _call("synthetic", session, id=last_notice, text="") if wakes_again and last_notice else []
        return [*_call("interrupt", session, resume=True), *wake]

    def commit(self, session: str) -> list[Action]:
        return _call("compact", session, id=f"{OWN_COMPACTION}{new_id()}")

    def compact_natively(self, session: str) -> list[Action]:
        return _call("compact", session)

    def remember(self, session: str, data: dict[str, Any]) -> list[Action]:
        return _call("remember", session, foldline=data)

    def remind(self, session: str, note: str) -> list[Action]:
        """Otherwise OpenCode would add its reminder of Plan mode after the answer, and get a second answer."""
        wanted = notes.starts_plan_mode(note) and not any(map(notes.is_plan_reminder, self.waiting_notes(session)))
        return _call("synthetic", session, text=note, resume=False) if wanted else []


def _call(name: str, session: str, /, **details: object) -> list[Action]:
    return [Action(name, {"sessionID": session, **details})]


def _notice(session: str, shown: str, facts: NoticeFacts, wakes: bool) -> list[Action]:
    metadata = {"foldline": msgspec.to_builtins(facts)}
    return _call(
        "synthetic", session, text=bridge.texts()["notice"], description=shown, metadata=metadata, resume=wakes
    )


def _configured(key: str, directory: Path) -> ConfiguredModel:
    provider, _, model = key.partition("/")
    return configured_model(directory, provider, model) or ConfiguredModel()


def _amount(entry: Any, *keys: str) -> float:
    for key in keys:
        entry = entry.get(key) if isinstance(entry, dict) else None
    entry = next(iter(entry.values()), 0) if isinstance(entry, dict) else entry  # a price for each cache lifetime
    return entry if isinstance(entry, int | float) else 0
