"""Puts an export of either version into a throwaway 1.x store. `opencode import` would start another process."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from foldline.demo.reply import PATIENCE
from tests.harness.opencode1.tools import TO_1

Json = dict[str, Any]

_NO_TOKENS = {"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}}
_COLUMNS = ("id", "sessionID", "messageID")  # a row's `data` has the rest


def rows_of(export: Json, directory: Path) -> list[Json]:
    messages = export["messages"]
    return messages if messages and "parts" in messages[0] else list(_from_2(export["info"], messages, directory))


def rename(rows: Sequence[Json], suffix: str) -> None:
    for record in (record for row in rows for record in (row["info"], *row["parts"])):
        for key in record.keys() & {"id", "parentID", "tail_start_id"}:
            record[key] += suffix


def insert(database: Path, session: Json, rows: Sequence[Json]) -> None:
    """`session` has the columns of its row."""
    messages, parts = [], []
    for row in rows:
        info, at = row["info"], row["info"]["time"]["created"]
        messages.append((info["id"], session["id"], at, at, _data(info)))
        parts += [(part["id"], info["id"], session["id"], at, at, _data(part)) for part in row["parts"]]
    with closing(sqlite3.connect(database, timeout=PATIENCE)) as store, store:
        store.execute(f"INSERT INTO session ({', '.join(session)}) VALUES (:{', :'.join(session)})", session)
        rest = "session_id, time_created, time_updated, data"
        store.executemany(f"INSERT INTO message (id, {rest}) VALUES (?, ?, ?, ?, ?)", messages)
        store.executemany(f"INSERT INTO part (id, message_id, {rest}) VALUES (?, ?, ?, ?, ?, ?)", parts)


def _data(record: Json) -> str:
    return json.dumps({key: value for key, value in record.items() if key not in _COLUMNS}, separators=(",", ":"))


def _from_2(session: Json, messages: Sequence[Json], directory: Path) -> Iterator[Json]:
    agent, model = session.get("agent", "build"), _model(session["model"])
    at, parent = 0, "msg_none"
    for message in messages:
        at = max(message["time"]["created"], at + 1)  # 1.x orders rows by time alone
        step = {
            "role": "assistant",
            "agent": message.get("agent", agent),
            "mode": message.get("agent", agent),
            "path": {"cwd": str(directory), "root": str(directory)},
            "time": {"created": at, "completed": max(at, message["time"].get("completed", at))},
            "cost": message.get("cost", 0),
            "tokens": message.get("tokens", _NO_TOKENS),
            "finish": message.get("finish", "stop"),
            **_model(message.get("model") or session["model"]),
        }
        if message["type"] == "assistant":
            end = {"type": "step-finish", "reason": step["finish"], "cost": step["cost"], "tokens": step["tokens"]}
            parts = [{"type": "step-start"}, *(_part(part, at) for part in message["content"]), end]
            yield _row(message["id"], {**step, "parentID": parent}, parts)
        elif parts := _input(message):
            parent = message["id"]
            yield _row(parent, {"role": "user", "time": {"created": at}, "agent": agent, "model": model}, parts)
            if message["type"] == "compaction":
                text = "\n\n".join(filter(None, (message["summary"], message.get("metadata", {}).get("recent"))))
                summary = {**step, "parentID": parent, "summary": True, "mode": "compaction", "agent": "compaction"}
                yield _row(f"{parent}s", summary, [{"type": "text", "text": text}])


def _model(reference: Json) -> Json:
    return {"providerID": reference["providerID"], "modelID": reference["id"]}


def _row(message_id: str, info: Json, parts: Sequence[Json]) -> Json:
    stem = message_id.removeprefix("msg_")
    numbered = [{**part, "id": f"prt_{stem}p{number:03}"} for number, part in enumerate(parts)]
    return {"info": {**info, "id": message_id}, "parts": numbered}


def _input(message: Json) -> list[Json]:
    """The parts of a user row, or none if 1.x has no row for this message."""
    metadata = message.get("metadata", {})
    match message["type"]:
        case "user":
            return [{"type": "text", "text": message["text"]}, *map(_file, message.get("files", ()))]
        case "synthetic" if "foldline" in metadata and "description" in message:
            return [{"type": "text", "text": message["description"], "ignored": True, "metadata": metadata}]
        case "synthetic":
            return [{"type": "text", "text": message["text"], "synthetic": True, "metadata": metadata}]
        case "compaction" if message["status"] == "completed":
            return [{"type": "compaction", "auto": message["reason"] == "auto"}]
    return []


def _file(file: Json) -> Json:
    url = f"data:{file['mime']};base64,{file['data']}" if "data" in file else file["uri"]
    return {"type": "file", "mime": file["mime"], "url": url, "filename": file.get("name", "file")}


def _part(part: Json, at: int) -> Json:
    time = {"start": at, "end": at}
    if part["type"] != "tool":
        return {"type": part["type"], "text": part["text"], "time": time}
    old = part["state"]
    state = {"input": TO_1.input(part["name"], old["input"]), "metadata": old.get("metadata", {}), "time": time}
    if old["status"] == "completed":
        output = "\n".join(item["text"] for item in old["content"] if item["type"] == "text")
        state |= {"status": "completed", "output": output, "title": ""}
    else:
        state |= {"status": "error", "error": old.get("error", {}).get("message", "Tool execution aborted")}
    return {"type": "tool", "callID": part["id"], "tool": TO_1.tool(part["name"]), "state": state}
