"""OpenCode 2's stored JSON, as typed rows."""

from typing import Any

import msgspec

from foldline.core.host import bridge
from foldline.core.host.base import OWN_COMPACTION
from foldline.core.host.opencode2 import notes
from foldline.core.host.opencode2.messages import input_messages, is_providers_checkpoint, response_messages
from foldline.core.host.rows import Compaction, Note, Notice, Prompt, Response, Row, Starter, TurnEnd
from foldline.core.host.stored import model_key, usage_of
from foldline.core.policy.owner import NoticeFacts
from foldline.core.policy.refs import RefKind

# The types of row that each kind of ref counts.
TYPES = {
    RefKind.STEP: ("assistant",),
    RefKind.PROMPT: ("user",),
    RefKind.NOTE: ("synthetic", "skill", "shell", "system", "location-switched", "compaction"),
}
COUNTED_AS = {kind: counted for counted, kinds in TYPES.items() for kind in kinds}


def row_of(message: str, seq: int, kind: str, time: float, data: dict[str, Any]) -> Row:
    if kind == "assistant":
        return _response(message, seq, time, data)
    if kind not in COUNTED_AS:
        return (TurnEnd if kind == "idle" else Row)(message, seq, time, [])
    own = data.get("metadata", {}).get("foldline")
    # The upgrade from 1.x leaves a notice only its text.
    if kind == "synthetic" and (isinstance(own, dict) or data["text"] == bridge.texts()["notice"]):
        return Notice(message, seq, time, [], msgspec.convert(own or {}, NoticeFacts))
    messages = list(input_messages(message, kind, data))
    if kind == "user":
        return Prompt(message, seq, time, messages)
    if kind != "compaction":
        return Note(message, seq, time, messages, notes.purpose_of(kind, data), notes.rules_in(data.get("text", "")))
    return Compaction(
        message,
        seq,
        time,
        messages if own is None else [],
        status=data["status"],
        started_by=_started_by(message, data),
        stored=own,
        only_for=model_key(data.get("model")) if is_providers_checkpoint(data) else None,
        keeps_from=data.get("metadata", {}).get("keepID") or "",
    )


def _started_by(message: str, data: dict[str, Any]) -> Starter:
    if message.startswith(OWN_COMPACTION):
        return "foldline"
    return "opencode" if data.get("reason") == "auto" else "user"


def _response(message: str, seq: int, time: float, data: dict[str, Any]) -> Response:
    texts, tools, provider_tools = [], [], 0
    for part in data["content"]:
        if part["type"] == "text":
            texts.append(part["text"])
        elif part["type"] == "tool":
            tools.append(part["name"])
            provider_tools += bool(part.get("executed"))
    times = data.get("time", {})
    return Response(
        message,
        seq,
        time,
        list(response_messages(message, data)),
        model=model_key(data.get("model")),
        text="\n".join(texts),
        tools=tuple(tools),
        provider_tools=provider_tools,
        finish=data.get("finish", ""),
        usage=usage_of(data.get("tokens") or {}),
        cost=data.get("cost") or 0,
        streamed="streamed" in times,
        complete="completed" in times,
        failed="error" in data,
        retried="retry" in data,
    )
