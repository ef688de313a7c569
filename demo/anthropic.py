"""Anthropic's Messages API: cache markers, and clearing on the server."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from foldline.demo.cache import by_markers
from foldline.demo.loopback import Response
from foldline.demo.prompt import Message, Part, Prompt, Refusal, Usage, result, split_results, totals
from foldline.demo.reply import Reply
from foldline.demo.request import Request
from foldline.demo.wire import Json, blocks, event_stream

MAX_MARKERS = 4
CLEARING_BETA = "context-management-2025-06-27"
CLEARING_EDIT = "clear_tool_uses_20250919"
NO_CLEARING = "context_management: Extra inputs are not permitted"
_CLEARED = "[Tool result was cleared to save some context]"  # 46 bytes, so a shorter result is left alone

Block = tuple[Json, list[dict[str, str]]]  # one block of an answer, empty, with the deltas that fill it


def parse(body: Json) -> Prompt:
    tools = tuple(
        Part("system", "tool", unmarked(tool), name=tool["name"], marked="cache_control" in tool)
        for tool in body.get("tools", ())
    )
    system = tuple(_part("system", block) for block in blocks(body.get("system", [])))
    return Prompt(tools, system, tuple(message for sent in body["messages"] for message in _messages(sent)))


def unmarked(block: Json) -> str:
    return json.dumps({key: value for key, value in block.items() if key != "cache_control"})


def _messages(message: Json) -> list[Message]:
    parts = [_part(message["role"], block) for block in blocks(message["content"])]
    return split_results(message["role"], parts) if parts or "output_config" not in message else []


def _part(role: str, block: Json) -> Part:
    marked = "cache_control" in block
    match block["type"]:
        case "text":
            return Part(role, "text", block["text"], marked=marked)
        case "thinking":
            return Part(role, "reasoning", block["thinking"], block.get("signature", ""), marked=marked)
        case "tool_use":
            return Part(role, "call", json.dumps(block["input"]), block["id"], block["name"], marked=marked)
        case "tool_result":
            answer = result(block["tool_use_id"], [_part(role, item) for item in blocks(block.get("content"))])
            return replace(answer, marked=marked or answer.marked)
        case _:
            return Part(role, "image", unmarked(block), marked=marked)


def max_tokens(body: Json) -> int | None:
    return body.get("max_tokens")


def check(request: Request, body: Json) -> None:
    if (markers := sum(part.marked for part in request.prompt.parts)) > MAX_MARKERS:
        raise Refusal(f"A maximum of {MAX_MARKERS} blocks with cache_control may be provided. Found {markers}.")
    for index, message in enumerate(request.messages):
        for part in message.parts:
            if part.kind == "text" and not part.text.strip():
                raise Refusal(f"messages.{index}: text content blocks must be non-empty")


def meter(request: Request, body: Json, cache: set[int]) -> Usage:
    return meter_parts(request, request.prompt.pieces, body, betas_of(request), cache)


def betas_of(request: Request) -> list[str]:
    return re.split(r",\s*", request.headers.get("anthropic-beta", ""))


def meter_parts(request: Request, kept: list[Part], fields: Json, betas: Sequence[str], cache: set[int]) -> Usage:
    """`fields` and `betas` are Claude's own options, wherever the wire carries them."""
    parts = kept
    for edit in _edits(request, fields, betas):
        parts = _clear(parts, edit)
    usage = by_markers(request, parts, cache)
    return replace(
        usage,
        cleared=sum(before is not after for before, after in zip(kept, parts, strict=True)),
        cleared_tokens=totals(kept)[-1] - usage.tokens,
        dropped_thinking=len(request.prompt.pieces) - len(kept),
    )


def _edits(request: Request, fields: Json, betas: Sequence[str]) -> list[Json]:
    if "context_management" not in fields:
        return []
    if request.model.gateway or CLEARING_BETA not in betas:
        raise Refusal(NO_CLEARING)
    edits: list[Json] = fields["context_management"]["edits"]
    if [edit["type"] for edit in edits] not in ([], [CLEARING_EDIT]):
        raise Refusal(f"context_management.edits: expected at most one edit, of type {CLEARING_EDIT}")
    return edits


def _clear(parts: Sequence[Part], edit: Json) -> list[Part]:
    trigger = edit.get("trigger", {"type": "input_tokens", "value": 100_000})
    keep = edit.get("keep", {"type": "tool_uses", "value": 3})
    measures = {"input_tokens": totals(parts)[-1], "tool_uses": sum(part.kind == "call" for part in parts)}
    if trigger["type"] not in measures or trigger["value"] < 1 or keep["type"] != "tool_uses" or keep["value"] < 0:
        raise Refusal("context_management.edits.0: invalid `trigger` or `keep`")
    cleared = list(parts)
    if measures[trigger["type"]] <= trigger["value"]:
        return cleared
    tool_of: dict[str, str] = {}
    counted = []
    for index, part in enumerate(parts):
        if part.kind == "call":
            tool_of[part.id] = part.name
        elif part.kind == "result" and tool_of[part.id] not in edit.get("exclude_tools", ()):
            tiny = not part.images and 1 <= len(part.text.encode(errors="replace")) <= len(_CLEARED)
            counted += [] if tiny else [index]
    for index in counted[: max(len(counted) - keep["value"], 0)]:
        cleared[index] = replace(parts[index], text=_CLEARED, images=())
    return cleared


def error(message: str) -> Json:
    return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}


def too_long(request: Request) -> Json:
    numbers = f": {request.tokens} tokens > {request.limit} maximum" if request.model.names_limit else ""
    return error(f"prompt is too long{numbers}")


def stop_reason(reply: Reply) -> str:
    return "max_tokens" if reply.cut_off else "tool_use" if reply.calls else "end_turn"


def _content(reply: Reply) -> Iterator[Block]:
    if reply.text:
        yield {"type": "text", "text": ""}, [{"type": "text_delta", "text": reply.text}]
    for call in reply.calls:
        yield (
            {"type": "tool_use", "id": call.id, "name": call.name, "input": {}},
            [{"type": "input_json_delta", "partial_json": json.dumps(call.input)}],
        )


def stream(request: Request, reply: Reply, thinking: Sequence[Block] = ()) -> Response:
    usage = {
        "input_tokens": request.usage.uncached,
        "cache_read_input_tokens": request.cached,
        "cache_creation_input_tokens": request.written,
        "output_tokens": reply.tokens,
    }
    message = {
        "id": "msg_scripted",
        "type": "message",
        "role": "assistant",
        "model": request.model.real_id,
        "content": [],
    }
    events: list[Json] = [{"type": "message_start", "message": {**message, "usage": usage}}]
    for index, (block, deltas) in enumerate([*thinking, *_content(reply)]):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events.append({"type": "message_delta", "delta": {"stop_reason": stop_reason(reply)}, "usage": usage})
    if request.usage.cleared:
        counts = {"cleared_tool_uses": request.usage.cleared, "cleared_input_tokens": request.usage.cleared_tokens}
        events[-1]["context_management"] = {"applied_edits": [{"type": CLEARING_EDIT, **counts}]}
    events.append({"type": "message_stop"})
    return event_stream(events)
