"""OpenAI's chat completions, and the dialects of OpenRouter, Mistral and Copilot."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, takewhile

from foldline.demo.cache import by_markers
from foldline.demo.loopback import Response
from foldline.demo.prompt import Message, Part, Prompt, Refusal, Usage, result
from foldline.demo.reply import Reply
from foldline.demo.wire import Json, blocks, event_stream
from tests.harness import anthropic, signing, templates
from tests.harness.cache import by_prefix
from tests.harness.faults import Failure
from tests.harness.request import Request

_MISTRAL_CALL_ID = re.compile(r"[a-zA-Z0-9]{9}")


def parse(body: Json) -> Prompt:
    tools = tuple(
        Part("system", "tool", anthropic.unmarked(tool), name=tool["function"]["name"], marked="cache_control" in tool)
        for tool in body.get("tools", ())
    )
    messages = [_message(message) for message in body["messages"]]
    system = list(takewhile(lambda message: message.role == "system", messages))
    return Prompt(tools, tuple(part for message in system for part in message.parts), tuple(messages[len(system) :]))


def _message(message: Json) -> Message:
    role = message["role"]
    parts = [*_reasoning(message), *(_part(role, block) for block in blocks(message.get("content") or None))]
    if role == "tool":
        parts = [result(message["tool_call_id"], parts)]
    for call in message.get("tool_calls") or ():
        parts.append(Part(role, "call", call["function"]["arguments"], call["id"], call["function"]["name"]))
    if parts and "cache_control" in message:
        parts[-1] = replace(parts[-1], marked=True)
    return Message(role, tuple(parts))


def _reasoning(message: Json) -> list[Part]:
    role = message["role"]
    if details := message.get("reasoning_details"):
        return [Part(role, "reasoning", item.get("text", ""), item.get("signature") or "") for item in details]
    thought = message.get("reasoning_content") or message.get("reasoning_text")
    return [Part(role, "reasoning", thought, message.get("reasoning_opaque", ""))] if thought else []


def _part(role: str, block: Json) -> Part:
    marked = "cache_control" in block
    if "thinking" in block:
        return Part(role, "reasoning", "".join(unit["text"] for unit in block["thinking"]))
    if "text" in block:
        return Part(role, "text", block["text"], marked=marked)
    return Part(role, "image", anthropic.unmarked(block), marked=marked)


def max_tokens(body: Json) -> int | None:
    return body.get("max_completion_tokens") or body.get("max_tokens")


def check(request: Request, body: Json) -> None:
    model = request.model
    if model.always_reasons:
        for index, message in enumerate(body["messages"]):
            if message.get("tool_calls") and message.get("reasoning_content") is None:
                raise Refusal(
                    f"thinking is enabled but reasoning_content is missing in assistant tool call message at index "
                    f"{index}"
                )
    if model.template == "alternating":
        templates.check_alternation(request.messages)
    match model.dialect:
        case "openrouter":
            anthropic.check(request, body)
        case "mistral":
            _check_mistral(request)
        case "copilot":
            thoughts = (part for part in request.prompt.parts if part.kind == "reasoning")
            if any(signing.unseal(model, part.text, part.id) is None for part in thoughts):
                raise Refusal("Invalid `signature` in `thinking` block")


def _check_mistral(request: Request) -> None:
    if any((before.role, after.role) == ("tool", "user") for before, after in pairwise(request.messages)):
        raise Refusal("Unexpected role 'user' after role 'tool'")
    for call in request.calls:
        if not _MISTRAL_CALL_ID.fullmatch(call.id):
            raise Refusal(f"Tool call id was {call.id} but must be a-z, A-Z, 0-9, with a length of 9.")


def meter(request: Request, body: Json, cache: set[int]) -> Usage:
    model, parts = request.model, request.prompt.pieces
    if model.template == "recent-reasoning":
        parts = templates.without_earlier_reasoning(parts)
    return (by_markers if model.dialect == "openrouter" else by_prefix)(request, parts, cache)


def error(message: str) -> Json:
    return {"error": {"message": message, "type": "invalid_request_error", "param": "messages", "code": None}}


def too_long(request: Request) -> Json:
    return error(
        f"This model's maximum context length is {request.limit} tokens. However, your messages resulted in "
        f"{request.tokens} tokens. Please reduce the length of the messages."
        if request.model.names_limit
        else "Your input exceeds the context window of this model. Please adjust your input and try again."
    )


def _thought(request: Request, reply: Reply) -> Json:
    text = reply.reasoning
    match request.model.dialect:
        case "openrouter":
            signature = signing.sign_thinking(request, reply)
            detail = {"type": "reasoning.text", "text": text, "signature": signature, "format": "anthropic-claude-v1"}
            return {"reasoning": text, "reasoning_details": [{**detail, "index": 0}]}
        case "mistral":
            return {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": text}]}]}
        case "copilot":
            return {"reasoning_text": text, "reasoning_opaque": signing.seal(request.model, text)}
        case _:
            return {"reasoning_content": text}


def _deltas(request: Request, reply: Reply) -> Iterator[Json]:
    yield {"role": "assistant"}
    if reply.reasoning:
        yield _thought(request, reply)
    if reply.text:
        yield {"content": reply.text}
    for index, call in enumerate(reply.calls):
        function = {"name": call.name, "arguments": json.dumps(call.input)}
        yield {"tool_calls": [{"index": index, "id": call.id, "type": "function", "function": function}]}


def stream(request: Request, reply: Reply) -> Response:
    finish = "length" if reply.cut_off else "tool_calls" if reply.calls else "stop"
    details = {"cached_tokens": request.cached}
    if request.model.prices and request.model.prices.write:
        details["cache_write_tokens"] = request.written
    usage = {
        "prompt_tokens": request.tokens,
        "completion_tokens": reply.tokens,
        "total_tokens": request.tokens + reply.tokens,
        "prompt_tokens_details": details,
    }
    chunks: list[Json] = [{"choices": [{"index": 0, "delta": delta}]} for delta in _deltas(request, reply)]
    last = {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}
    # Mistral sends no chunk without a choice, and its SDK fails on one.
    is_mistral = request.model.dialect == "mistral"
    chunks += [last | {"usage": usage}] if is_mistral else [last, {"choices": [], "usage": usage}]
    head = {"id": "chatcmpl-scripted", "object": "chat.completion.chunk", "model": request.model.real_id}
    return event_stream((head | chunk for chunk in chunks), end="data: [DONE]\n\n")


def broken_stream(failure: Failure) -> Response:
    return event_stream([{"error": failure.error}])
