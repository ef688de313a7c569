"""The rows of 1.x, in the shape of OpenCode 2's messages."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

from tests.harness.opencode1.tools import TO_2

Json = dict[str, Any]

_GOES_ON = (None, "tool-calls", "unknown")


def convert(rows: Sequence[Json]) -> Iterator[Json]:
    """1.x stores no end of a turn, so each `idle` message is inferred from how the step before it finished."""
    summaries = {row["info"]["parentID"]: row for row in rows if _is_summary(row)}
    compactions = {row["info"]["id"]: parts[0] for row in rows if (parts := _parts(row, "compaction"))}
    working = False
    for row, following in zip_longest(rows, rows[1:]):
        info = row["info"]
        if info["id"] in compactions:
            yield _compaction(row, summaries.get(info["id"]))
            continue
        if info["role"] == "user":
            yield user(row)
            continue
        stops = info.get("finish") not in _GOES_ON and not _parts(row, "tool")
        if _is_summary(row):
            working = working or bool(_parts(row, "step-start"))  # a plugin's checkpoint is no turn of its own
            stops = stops and not compactions.get(info["parentID"], {}).get("auto")
        elif content := [converted for part in row["parts"] if (converted := _content(part))]:
            working = True
            yield _assistant(info, content)
        else:
            working, stops = True, info.get("finish") == "stop"
        if following and following["info"]["role"] == "user" and following["info"]["id"] not in compactions:
            # Input that came during the response keeps the turn going.
            stops &= _is_summary(row) or following["info"]["time"]["created"] >= info["time"].get("completed", 0)
        if "error" in info or (working and stops):
            working = False
            yield _idle(info)


def user(row: Json) -> Json:
    info, texts = row["info"], _parts(row, "text")
    message = {"id": info["id"], "time": info["time"], **_metadata(row)}
    files = [{"uri": part["url"], "mime": part["mime"], "name": part.get("filename")} for part in _parts(row, "file")]
    typed = [part for part in texts if not part.get("synthetic") and not part.get("ignored")]
    if typed or files:
        return {**message, "type": "user", "text": _text(typed), "files": files}
    shown = _text([part for part in texts if part.get("ignored") and not part.get("synthetic")])
    sent = _text([part for part in texts if not part.get("ignored")])
    return {**message, "type": "synthetic", "text": sent, **({"description": shown} if shown else {})}


def awaits_reply(row: Json) -> bool:
    """Whether this is input for the model, rather than a response, a notice or a checkpoint."""
    sent = [part for part in _parts(row, "text", "file") if not part.get("ignored")]
    return row["info"]["role"] == "user" and bool(sent) and not _parts(row, "compaction") and not _metadata(row)


def failure(message_id: str, at: float, text: str) -> Json:
    return {"id": message_id, "type": "idle", "time": {"created": at}, "outcome": "failed", "error": {"message": text}}


def _is_summary(row: Json) -> bool:
    return row["info"].get("summary") is True


def _parts(row: Json, *kinds: str) -> list[Json]:
    return [part for part in row["parts"] if part["type"] in kinds]


def _text(parts: Sequence[Json]) -> str:
    return "\n".join(part["text"] for part in parts)


def _metadata(*rows: Json) -> Json:
    merged = {key: value for row in rows for part in row["parts"] for key, value in part.get("metadata", {}).items()}
    return {"metadata": merged} if merged else {}


def _compaction(row: Json, summary: Json | None) -> Json:
    summary = summary or {"info": {}, "parts": []}
    ended = summary["info"]
    return {
        "id": row["info"]["id"],
        "type": "compaction",
        "time": row["info"]["time"],
        "reason": "auto" if _parts(row, "compaction")[0]["auto"] else "manual",
        "status": "failed" if "error" in ended else "completed" if ended.get("finish") else "running",
        "summary": _text(_parts(summary, "text")),
        "metadata": {"recent": _text([part for part in row["parts"] if part.get("synthetic")])}
        | _metadata(summary, row).get("metadata", {}),
    }


def _assistant(info: Json, content: list[Json]) -> Json:
    same: Json = {key: info[key] for key in ("id", "time", "agent", "finish", "cost", "tokens") if key in info}
    model = {"providerID": info["providerID"], "id": info["modelID"]}
    return {**same, "type": "assistant", "model": model, "content": content}


def _content(part: Json) -> Json | None:
    if part["type"] in ("text", "reasoning"):
        return {"type": part["type"], "text": part["text"]} if part["text"] else None
    if part["type"] != "tool":
        return None
    stored = part["state"]
    state = {"status": stored["status"], "input": TO_2.input(part["tool"], stored["input"])}
    if "output" in stored:
        state |= {"content": [{"type": "text", "text": stored["output"]}], "metadata": stored["metadata"]}
    if "error" in stored:
        state["error"] = {"message": stored["error"]}
    return {"type": "tool", "id": part["callID"], "name": TO_2.tool(part["tool"]), "state": state}


def _idle(info: Json) -> Json:
    message_id, at = f"{info['id']}-idle", info["time"].get("completed", info["time"]["created"])
    error = info.get("error")
    if error and error["name"] != "MessageAbortedError":
        return failure(message_id, at, error["data"].get("message", error["name"]))
    outcome = "interrupted" if error else "succeeded"
    return {"id": message_id, "type": "idle", "time": {"created": at}, "outcome": outcome}
