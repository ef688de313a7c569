"""Anthropic's Messages API: cache markers, signed thinking, and clearing on the server."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from foldline.demo.prompt import Message, Part, Prompt, Refusal, Usage, digests, totals
from foldline.demo.reply import Reply
from foldline.demo.request import Request

MAX_MARKERS = 4
LOOK_BACK = 20
CLEARING_BETA = "context-management-2025-06-27"
CLEARING_EDIT = "clear_tool_uses_20250919"
_CLEARED = "[Tool result was cleared to save some context]"  # 46 bytes, so a shorter result is left alone


def parse(body: dict[str, Any]) -> Prompt:
    tools = tuple(
        Part("system", "tool", _unmarked(tool), name=tool["name"], marked="cache_control" in tool)
        for tool in body.get("tools", ())
    )
    system = tuple(_part("system", block) for block in _blocks(body.get("system", [])))
    return Prompt(tools, system, tuple(message for sent in body["messages"] for message in _messages(sent)))


def _blocks(content: str | list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _unmarked(block: dict[str, Any]) -> str:
    return json.dumps({key: value for key, value in block.items() if key != "cache_control"})


def _messages(message: dict[str, Any]) -> Iterator[Message]:
    """Results travel inside a user message. Here each is a message of its own."""
    parts = [_part(message["role"], block) for block in _blocks(message["content"])]
    if not parts and "output_config" not in message:
        yield Message(message["role"], ())
    for role, run in groupby(parts, lambda part: part.role):
        group = tuple(run)
        yield from (Message(role, (part,)) for part in group) if role == "tool" else [Message(role, group)]


def _part(role: str, block: dict[str, Any]) -> Part:
    marked = "cache_control" in block
    match block["type"]:
        case "text":
            return Part(role, "text", block["text"], marked=marked)
        case "thinking":
            return Part(role, "reasoning", block["thinking"], block.get("signature", ""), marked=marked)
        case "tool_use":
            return Part(role, "call", json.dumps(block["input"]), block["id"], block["name"], marked=marked)
        case "tool_result":
            inner = [_part(role, item) for item in _blocks(block.get("content", []))]
            text = "\n".join(part.text for part in inner if part.kind == "text")
            images = tuple(part.text for part in inner if part.kind == "image")
            marked = marked or any(part.marked for part in inner)
            return Part("tool", "result", text, block["tool_use_id"], images=images, marked=marked)
        case _:
            return Part(role, "image", _unmarked(block), marked=marked)


def meter(request: Request, body: dict[str, Any], cache: set[int]) -> Usage:
    model = request.model
    _check_blocks(request.prompt)
    kept = _drop_unbound_thinking(request.prompt) if model.binds_thinking else request.prompt.parts
    parts = kept
    for edit in _edits(request, body):
        parts = _clear(parts, edit)
    sizes = totals(parts)
    if sizes[-1] > model.limit:
        request.usage = Usage(sizes[-1])
        numbers = f": {sizes[-1]} tokens > {model.limit} maximum" if model.names_limit else ""
        raise Refusal(f"prompt is too long{numbers}")
    entries = [hash((model.name, digest)) for digest in digests(parts)]
    markers = [end for end, part in enumerate(parts, 1) if part.marked]
    reachable = (end for marker in markers for end in range(marker, max(marker - LOOK_BACK, 0), -1))
    cached = max((sizes[end] for end in reachable if entries[end] in cache), default=0)
    cache.update(entries[marker] for marker in markers)
    return Usage(
        tokens=sizes[-1],
        cached=cached,
        written=sizes[max(markers, default=0)] - cached,
        cleared=sum(before is not after for before, after in zip(kept, parts, strict=True)),
        cleared_tokens=totals(kept)[-1] - sizes[-1],
        dropped_thinking=len(request.prompt.parts) - len(kept),
    )


def _check_blocks(prompt: Prompt) -> None:
    if (markers := sum(part.marked for part in prompt.parts)) > MAX_MARKERS:
        raise Refusal(f"A maximum of {MAX_MARKERS} blocks with cache_control may be provided. Found {markers}.")
    for index, message in enumerate(prompt.messages):
        for part in message.parts:
            if part.kind == "text" and not part.text.strip():
                raise Refusal(f"messages.{index}: text content blocks must be non-empty")
            if part.kind == "reasoning" and (fault := _thinking_fault(part, message)):
                raise Refusal(f"messages.{index}: {fault}")


def _call_names(ids: Iterable[str]) -> list[str]:
    return [re.sub(r"[\W_]", "", call_id) for call_id in ids]  # OpenCode replaces an id's punctuation


def _sign(thinking: str, history: str, calls: str) -> str:
    seal = hashlib.sha256(json.dumps([thinking, history, calls]).encode()).hexdigest()[:16]
    return f"{history}.{calls}.{seal}"


def _thinking_fault(thinking: Part, message: Message) -> str | None:
    history, _, rest = thinking.id.partition(".")
    calls = rest.partition(".")[0]
    if thinking.id != _sign(thinking.text, history, calls):
        return "Invalid `signature` in `thinking` block"
    if thinking.marked:
        return "`thinking` blocks cannot have cache_control"
    foreign = set(_call_names(call.id for call in message.calls)) - set(calls.split(","))
    if message.role != "assistant" or message.parts[-1] is thinking or foreign:
        return "`thinking` blocks must remain with the response that they were part of"
    return None


def _drop_unbound_thinking(prompt: Prompt) -> list[Part]:
    history = prompt.parts[prompt.preamble :]
    bound = (
        part
        for part, before in zip(history, digests(history), strict=False)
        if part.kind != "reasoning" or part.id.startswith(f"{before}.")
    )
    return [*prompt.tools, *prompt.system, *bound]


def _edits(request: Request, body: dict[str, Any]) -> list[dict[str, Any]]:
    if "context_management" not in body:
        return []
    if request.model.gateway or CLEARING_BETA not in re.split(r",\s*", request.headers.get("anthropic-beta", "")):
        raise Refusal("context_management: Extra inputs are not permitted")
    edits: list[dict[str, Any]] = body["context_management"]["edits"]
    if [edit["type"] for edit in edits] not in ([], [CLEARING_EDIT]):
        raise Refusal(f"context_management.edits: expected at most one edit, of type {CLEARING_EDIT}")
    return edits


def _clear(parts: Sequence[Part], edit: dict[str, Any]) -> list[Part]:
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


def error(message: str) -> dict[str, Any]:
    return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}


def _content(request: Request, reply: Reply) -> Iterator[tuple[dict[str, Any], list[dict[str, str]]]]:
    """Each block of the answer, empty, with the deltas that fill it."""
    if reply.reasoning:
        history = digests(request.prompt.parts[request.prompt.preamble :])[-1]
        signature = _sign(reply.reasoning, str(history), ",".join(_call_names(call.id for call in reply.calls)))
        yield (
            {"type": "thinking", "thinking": ""},
            [
                {"type": "thinking_delta", "thinking": reply.reasoning},
                {"type": "signature_delta", "signature": signature},
            ],
        )
    if reply.text:
        yield {"type": "text", "text": ""}, [{"type": "text_delta", "text": reply.text}]
    for call in reply.calls:
        yield (
            {"type": "tool_use", "id": call.id, "name": call.name, "input": {}},
            [{"type": "input_json_delta", "partial_json": json.dumps(call.input)}],
        )


def stream(request: Request, reply: Reply) -> str:
    usage = {
        "input_tokens": request.tokens - request.cached - request.written,
        "cache_read_input_tokens": request.cached,
        "cache_creation_input_tokens": request.written,
        "output_tokens": reply.tokens,
    }
    message = {"id": "msg_scripted", "type": "message", "role": "assistant", "model": request.model.id, "content": []}
    events: list[dict[str, Any]] = [{"type": "message_start", "message": {**message, "usage": usage}}]
    for index, (block, deltas) in enumerate(_content(request, reply)):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    stop = "max_tokens" if reply.cut_off else "tool_use" if reply.calls else "end_turn"
    events.append({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage})
    if request.usage.cleared:
        counts = {"cleared_tool_uses": request.usage.cleared, "cleared_input_tokens": request.usage.cleared_tokens}
        events[-1]["context_management"] = {"applied_edits": [{"type": CLEARING_EDIT, **counts}]}
    events.append({"type": "message_stop"})
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
