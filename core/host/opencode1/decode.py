"""OpenCode 1.x's stored messages and parts, as typed rows. `bridge/opencode1/messages.js` reads them alike."""

from collections.abc import Iterator
from typing import Any

import msgspec

from foldline.core.host.opencode1.index import Slot
from foldline.core.host.passages import Message, media_part
from foldline.core.host.rows import Blank, Compaction, Note, Notice, Prompt, Purpose, Response, Row
from foldline.core.host.stored import usage_of
from foldline.core.policy.owner import NoticeFacts

Json = dict[str, Any]
_INLINED = ("text/plain", "application/x-directory")  # files that OpenCode has already turned into text parts
_UNFINISHED = ("", "unknown", "other")  # as the reason for a response's end


def own_data(parts: list[Json]) -> Json | None:
    """What Foldline has stored on a notice or a checkpoint."""
    own = parts[0].get("metadata", {}).get("foldline") if parts else None
    return own if isinstance(own, dict) else None


def row_of(slot: Slot, info: Json, parts: list[Json]) -> Row:
    head = slot.id, slot.seq, slot.time / 1e3
    if slot.kind == "assistant":
        return _response(slot, info, parts)
    if slot.kind == "summary":
        return Row(*head, [])
    if (own := own_data(parts)) is not None:
        return Notice(*head, [], msgspec.convert(own, NoticeFacts))
    content = list(_input(parts))
    messages = [{"id": slot.id, "role": "user", "content": content}] if content else []
    if slot.kind == "user":
        return Prompt(*head, messages)
    return Note(*head, messages, Purpose.INPUT if content else Purpose.ASIDE)


def compaction_of(slot: Slot, parts: list[Json], summary: tuple[Json, list[Json]] | None, tail: int | None) -> Row:
    """`summary` is the message that answers it."""
    head = slot.id, slot.seq, slot.time / 1e3
    if (own := own_data(parts)) is not None:
        return Compaction(*head, [], "completed", "foldline", stored=own)
    info, written = summary or ({}, [])
    # Foldline cannot answer a compaction here, so even an automatic one is treated as the user's.
    if not info.get("finish") or "error" in info:
        return Compaction(*head, [], "failed" if "error" in info else "running", "user")
    content = [{"type": "text", "text": part["text"]} for part in written if part["type"] == "text"]
    return Compaction(*head, [{"id": slot.id, "role": "user", "content": content}], "completed", "user", tail_from=tail)


def _input(parts: list[Json]) -> Iterator[Json]:
    for part in parts:
        if part["type"] == "text" and part["text"] and not part.get("ignored"):
            yield {"type": "text", "text": part["text"]}
        elif part["type"] == "file" and part["mime"] not in _INLINED:
            yield media_part(part["mime"], part["url"].partition(",")[2])
        elif part["type"] == "subtask":
            yield {"type": "text", "text": "The following tool was executed by the user"}


def _response(slot: Slot, info: Json, parts: list[Json]) -> Row:
    said = [part for part in parts if part["type"] in ("text", "reasoning", "tool")]
    finish, failed, usage = info.get("finish") or "", "error" in info, usage_of(info.get("tokens") or {})
    if slot.complete and not said and not failed and not usage.prompt and finish in _UNFINISHED:
        return Blank(slot.id, slot.seq, slot.time / 1e3, [])
    tools = [part for part in said if part["type"] == "tool"]
    # OpenCode sends nothing of a response that failed, but does send what the user interrupted.
    interrupted = failed and info["error"].get("name") == "MessageAbortedError"
    sent = not failed or (interrupted and any(part["type"] not in ("step-start", "reasoning") for part in parts))
    return Response(
        slot.id,
        slot.seq,
        slot.time / 1e3,
        list(_response_messages(slot.id, said)) if sent else [],
        model=f"{info['providerID']}/{info['modelID']}",
        text="\n".join(part["text"] for part in said if part["type"] == "text"),
        tools=tuple(part["tool"] for part in tools),
        provider_tools=sum(map(_provider_ran, tools)),
        finish=finish,
        usage=usage,
        cost=info.get("cost") or 0,
        streamed=bool(tools) or slot.complete,  # the bridge holds Foldline's tools back until the stream has ended
        complete=slot.complete,
        failed=failed,
        retried=finish == "unknown",  # OpenCode then calls the model again by itself
    )


def _provider_ran(part: Json) -> bool:
    return bool(part.get("metadata", {}).get("providerExecuted"))


def _response_messages(message: str, parts: list[Json]) -> Iterator[Message]:
    content: list[Json] = []
    results = []
    for part in parts:
        native = {"providerMetadata": part["metadata"]} if part.get("metadata") else {}
        if part["type"] == "tool":
            named = {"id": part["callID"], "name": part["tool"]}
            call = {"type": "tool-call", **named, "input": part["state"].get("input", {}), **native}
            result = {"type": "tool-result", **named, "result": _result(part["state"])}
            if _provider_ran(part):
                content += ({**call, "providerExecuted": True}, {**result, "providerExecuted": True})
            else:
                content.append(call)
                results.append({"role": "tool", "content": [result]})
        elif part["text"] or native:
            content.append({"type": part["type"], "text": part["text"], **native})
    if content:
        yield {"id": message, "role": "assistant", "content": content}
        yield from results


def _result(state: Json) -> Json:
    if state["status"] != "completed":
        details = state.get("metadata") or {}
        if details.get("interrupted") and isinstance(details.get("output"), str):
            return {"type": "text", "value": details["output"]}
        return {"type": "error", "value": state.get("error", "[Tool execution was interrupted]")}
    # What OpenCode's own pruning has cleared is still read whole, so that it can be recalled.
    files = [{"type": "file", "mime": file["mime"], "uri": file["url"]} for file in state.get("attachments") or ()]
    if files:
        return {"type": "content", "value": [{"type": "text", "text": state["output"]}, *files]}
    return {"type": "text", "value": state["output"]}
