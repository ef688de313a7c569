"""Long sessions, generated in OpenCode's export format."""

import json
import secrets
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from foldline.demo.catalog import reference
from foldline.demo.project import Project, file_name, file_text, prose
from foldline.demo.reply import PATIENCE
from foldline.demo.tokens import CHARS_PER_TOKEN

# OpenCode imports with a single INSERT, which fails when it has too many values.
IMPORT_LIMIT = 4000
_PREAMBLE_TOKENS = 5500  # OpenCode's system prompt and tools
_MESSAGE_MS = 10


@dataclass(frozen=True)
class History:
    """Turns of one prompt and steps that each read a file. The files are not written."""

    steps: int
    output_chars: int = 400
    text_chars: int = 40
    steps_per_turn: int = 50
    reported_tokens: int | None = None  # every step's prompt size; by default it grows with the history
    idle_seconds: float = 0  # since the last step

    def export(self, project: Project, model: str) -> dict[str, Any]:
        messages = list(self._messages(project, model))
        end = int((time.time() - self.idle_seconds) * 1000)
        start = end - len(messages) * _MESSAGE_MS
        suffix = secrets.token_hex(7)
        for at, message in zip(count(start, _MESSAGE_MS), messages):
            message["id"] = f"msg_{_ordinal(at):012x}{suffix}"
            message["time"] = {"created": at}
            if message["type"] == "assistant":
                message["time"]["completed"] = at + 1
                message["content"][-1]["time"] = message["time"]
        info = {
            "id": f"ses_{_ordinal(-start):012x}{suffix}",
            "projectID": "imported",
            "title": f"{self.steps} imported steps",
            "agent": "build",
            "model": reference(model),
            "cost": 0,
            "tokens": _usage(0, 0, 0),
            "time": {"created": start, "updated": end},
            "location": {"directory": str(project.path)},
        }
        return {"info": info, "messages": messages}

    def _messages(self, project: Project, model: str) -> Iterator[dict[str, Any]]:
        step_tokens = (self.output_chars + self.text_chars) // CHARS_PER_TOKEN + 30
        for step in range(self.steps):
            if step % self.steps_per_turn == 0:
                yield {"type": "user", "text": f"Work on part {step // self.steps_per_turn + 1}."}
            size = _PREAMBLE_TOKENS + step * step_tokens if self.reported_tokens is None else self.reported_tokens
            fresh = min(step_tokens, size)
            text = [{"type": "text", "text": prose(self.text_chars, step)}] if self.text_chars else []
            yield {
                "type": "assistant",
                "agent": "build",
                "model": reference(model),
                "content": [*text, self._read(next(project.numbers))],
                "finish": "tool-calls",
                "cost": 0,
                "tokens": _usage(fresh, size - fresh, self.text_chars // CHARS_PER_TOKEN + 10),
            }

    def _read(self, number: int) -> dict[str, Any]:
        content = [{"type": "text", "text": file_text(number, self.output_chars)}]
        state = {"status": "completed", "input": {"path": file_name(number)}, "content": content}
        return {"type": "tool", "id": f"imported_{number}", "name": "read", "state": state}


def append_rows(database: Path, session: str, messages: Sequence[dict[str, Any]]) -> None:
    """Adds messages to an idle session in a throwaway store, as an import would have."""
    with closing(sqlite3.connect(database, timeout=PATIENCE)) as store, store:
        [(last,)] = store.execute(
            "UPDATE event_sequence SET seq = seq + ? WHERE aggregate_id = ? RETURNING seq", (len(messages), session)
        )
        store.executemany(
            "INSERT INTO session_message (id, session_id, type, seq, time_created, time_updated, data) "
            "VALUES (:id, :session, :type, :seq, :time, :time, :data)",
            (_row(session, seq, message) for seq, message in enumerate(messages, last - len(messages) + 1)),
        )


def _row(session: str, seq: int, message: dict[str, Any]) -> dict[str, object]:
    data = {key: value for key, value in message.items() if key not in ("id", "type")}
    text = json.dumps(data, separators=(",", ":"))
    return {**message, "session": session, "seq": seq, "time": message["time"]["created"], "data": text}


def _ordinal(milliseconds: int) -> int:
    """The part of an OpenCode id that sorts by time."""
    return (milliseconds << 12) % (1 << 48)


def _usage(fresh: int, cached: int, output: int) -> dict[str, Any]:
    return {"input": fresh, "output": output, "reasoning": 0, "cache": {"read": cached, "write": 0}}
