"""OpenAI's Responses API: items that belong together, encrypted reasoning, continuation, and checkpoints."""

import json
import secrets
from collections.abc import Iterator
from itertools import groupby

from foldline.demo import tokens
from foldline.demo.loopback import Response
from foldline.demo.prompt import Message, Part, Prompt, Refusal, Usage, result
from foldline.demo.reply import Reply
from foldline.demo.wire import Json, blocks, event_stream
from tests.harness import openai, signing
from tests.harness.cache import by_prefix
from tests.harness.faults import Failure
from tests.harness.loopback import events_of
from tests.harness.request import Request

_MAX_CALL_ID = 64
_FAILURE_CODES = {400: "invalid_prompt", 413: "invalid_prompt", 429: "rate_limit_exceeded"}
_MIN_OUTPUT_TOKENS = 16
# The items of one response share a stem in their ids. It starts with one of these, so no record of them is needed.
_REASONED, _UNREASONED = "0e", "0a"
_STEM_CHARS = 46


def resume(body: Json, memory: Json | None) -> Json | None:
    """The body with its whole input, or None if it continues a response that this connection does not hold."""
    if not (previous := body.get("previous_response_id")):
        return body
    return {**body, "input": [*memory[previous], *body["input"]]} if memory and previous in memory else None


def not_found(body: Json) -> Json:
    message = f"Previous response with id '{body['previous_response_id']}' not found."
    return error(message, "previous_response_not_found")


def remember(body: Json, response: Response, memory: Json) -> None:
    """A connection holds only its newest response, and none after an error."""
    memory.clear()
    last = list(events_of(response))[-1]
    if last["type"] in ("response.completed", "response.incomplete"):
        memory[last["response"]["id"]] = [*body["input"], *last["response"]["output"]]


def parse(body: Json) -> Prompt:
    tools = tuple(Part("system", "tool", json.dumps(t), name=t.get("name", t["type"])) for t in body.get("tools", ()))
    system: tuple[Part, ...] = (Part("system", "text", body["instructions"]),) if body.get("instructions") else ()
    items = [item for item in body["input"] if item.get("type") not in ("compaction_trigger", "configuration_update")]
    while not body.get("instructions") and items and items[0].get("role") in ("developer", "system"):
        system += tuple(_parts(items.pop(0)))  # where OpenCode 1.x puts its system prompt
    messages: list[Message] = []
    for role, run in groupby(items, _role):
        alike = list(run)
        groups = [alike] if role == "assistant" else [[item] for item in alike]
        messages += [Message(role, tuple(part for item in group for part in _parts(item))) for group in groups]
    compacts = any(item.get("type") == "compaction_trigger" for item in body["input"])
    return Prompt(tools, system, tuple(messages), compacts)


def _role(item: Json) -> str:
    match item.get("type", "message"):
        case "message":
            return "system" if item["role"] == "developer" else str(item["role"])
        case "function_call_output":
            return "tool"
        case "compaction":
            return "system"
        case _:
            return "assistant"


def _parts(item: Json) -> list[Part]:
    role = _role(item)
    match item.get("type", "message"):
        case "message":
            return _content(role, item["content"])
        case "reasoning":
            return [Part(role, "reasoning", _summary(item), item.get("encrypted_content") or "")]
        case "function_call":
            return [Part(role, "call", item["arguments"], item["call_id"], item["name"])]
        case "compaction":
            return [Part(role, "checkpoint", item["encrypted_content"])]
        case _:
            return [result(item["call_id"], _content(role, item["output"]))]


def _content(role: str, content: str | list[Json]) -> list[Part]:
    return [
        Part(role, "text", b["text"]) if "text" in b else Part(role, "image", json.dumps(b)) for b in blocks(content)
    ]


def _summary(reasoning: Json) -> str:
    return "\n\n".join(part["text"] for part in reasoning["summary"])


def max_tokens(body: Json) -> int | None:
    return body.get("max_output_tokens")


def check(request: Request, body: Json) -> None:
    if (cap := request.max_tokens) is not None:
        if request.model.refuses_cap:
            raise Refusal("Unsupported parameter: max_output_tokens")
        if cap < _MIN_OUTPUT_TOKENS:
            raise Refusal(
                f"Invalid 'max_output_tokens': integer below minimum value. Expected >= {_MIN_OUTPUT_TOKENS}."
            )
    for index, item in enumerate(body["input"]):
        if len(item.get("call_id", "")) > _MAX_CALL_ID:
            raise Refusal(f"Invalid 'input[{index}].call_id': string too long.")
        if item.get("type") in ("reasoning", "compaction"):
            text = _summary(item) if item["type"] == "reasoning" else ""
            if signing.unseal(request.model, text, item.get("encrypted_content") or "") is None:
                raise Refusal(f"The encrypted content for item {item.get('id')} could not be verified.")
    ids = [item["id"] for item in body["input"] if item.get("id")]
    if len(set(ids)) < len(ids):
        raise Refusal(
            f"Duplicate item found with id {max(ids, key=ids.count)}. Remove duplicate items from your input."
        )
    for stem, run in groupby(body["input"], _stem):
        if stem.startswith(_REASONED):
            _check_together(stem, list(run))


def _stem(item: Json) -> str:
    return str(item.get("id") or "").partition("_")[2][:_STEM_CHARS] if _role(item) == "assistant" else ""


def _check_together(stem: str, items: list[Json]) -> None:
    first = items[0]
    named = f"Item '{first['id']}' of type '{first['type']}' was provided without its required"
    if first["type"] != "reasoning":
        raise Refusal(f"{named} 'reasoning' item: 'rs_{stem}'.")
    if len(items) == 1:
        raise Refusal(f"{named} following item.")


def meter(request: Request, body: Json, cache: set[int]) -> Usage:
    return by_prefix(request, request.prompt.pieces, cache)


def error(message: str, code: str | None = None) -> Json:
    return {"error": {"message": message, "type": "invalid_request_error", "param": "input", "code": code}}


def too_long(request: Request) -> Json:
    return error(openai.too_long(request)["error"]["message"], "context_length_exceeded")


def _output(request: Request, reply: Reply) -> Iterator[Json]:
    stem = (_REASONED if reply.reasoning else _UNREASONED) + secrets.token_hex(_STEM_CHARS // 2 - 1)
    if request.prompt.compacts:
        checkpoint = signing.seal(request.model, "", reply.text)
        yield {"type": "compaction", "id": f"cmp_{stem}", "encrypted_content": checkpoint}
        return
    if reply.reasoning:
        summary = [{"type": "summary_text", "text": reply.reasoning}]
        encrypted = signing.seal(request.model, reply.reasoning, stem)
        yield {"type": "reasoning", "id": f"rs_{stem}", "summary": summary, "encrypted_content": encrypted}
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        yield {"type": "message", "id": f"msg_{stem}", "role": "assistant", "status": "completed", "content": content}
    for index, call in enumerate(reply.calls):
        # Spelt as OpenCode will send it back, so that a continuation and a whole request give the same prompt.
        arguments = json.dumps(call.input, separators=(",", ":"), ensure_ascii=False)
        item = {"type": "function_call", "id": f"fc_{stem}{index:04x}", "status": "completed"}
        yield {**item, "call_id": call.id, "name": call.name, "arguments": arguments}


def _item_events(item: Json) -> Iterator[Json]:
    empty = {key: type(item[key])() for key in ("summary", "content", "arguments") if key in item}
    yield {"type": "response.output_item.added", "item": item | empty}
    match item["type"]:
        case "reasoning":
            yield {"type": "response.reasoning_summary_text.delta", "summary_index": 0, "delta": _summary(item)}
        case "message":
            yield {"type": "response.output_text.delta", "content_index": 0, "delta": item["content"][0]["text"]}
        case "function_call":
            yield {"type": "response.function_call_arguments.delta", "delta": item["arguments"]}
    yield {"type": "response.output_item.done", "item": item}


def _response(events: list[Json], status: str, **fields: object) -> Response:
    head = {"id": f"resp_{secrets.token_hex(24)}", "object": "response", "created_at": 0, "model": "scripted"}
    created = {"type": "response.created", "response": {**head, "status": "in_progress"}}
    ended = {"type": f"response.{status}", "response": {**head, "status": status, **fields}}
    return event_stream([created, *events, ended])


def stream(request: Request, reply: Reply) -> Response:
    output = list(_output(request, reply))
    events = [
        {**event, "output_index": index, "item_id": item["id"]}
        for index, item in enumerate(output)
        for event in _item_events(item)
    ]
    usage = {
        "input_tokens": request.tokens,
        "input_tokens_details": {"cached_tokens": request.cached},
        "output_tokens": reply.tokens,
        "output_tokens_details": {"reasoning_tokens": tokens.count(reply.reasoning)},
        "total_tokens": request.tokens + reply.tokens,
    }
    if reply.cut_off:
        return _response(
            events, "incomplete", output=output, usage=usage, incomplete_details={"reason": "max_output_tokens"}
        )
    return _response(events, "completed", output=output, usage=usage)


def broken_stream(failure: Failure) -> Response:
    # This event carries no status. Without a code in its place, OpenCode takes any failure for a passing one.
    code = failure.error.get("code") or (_FAILURE_CODES.get(failure.status, "server_error"))
    return _response([], "failed", error={**failure.error, "code": code})
