"""OpenAI's chat completions, with a cache that needs no markers."""

import json
from itertools import takewhile
from typing import Any

from foldline.demo.prompt import Message, Part, Prompt, Refusal, Usage, totals
from foldline.demo.reply import Reply
from foldline.demo.request import Request


def parse(body: dict[str, Any]) -> Prompt:
    tools = tuple(Part("system", "tool", json.dumps(t), name=t["function"]["name"]) for t in body.get("tools", ()))
    messages = [_message(message) for message in body["messages"]]
    system = list(takewhile(lambda message: message.role == "system", messages))
    return Prompt(tools, tuple(part for message in system for part in message.parts), tuple(messages[len(system) :]))


def _message(message: dict[str, Any]) -> Message:
    role, content = message["role"], message.get("content") or []
    blocks = [{"text": content}] if isinstance(content, str) else content
    if role == "tool":
        text = "\n".join(block.get("text", "") for block in blocks)
        return Message(role, (Part(role, "result", text, message["tool_call_id"]),))
    parts = [Part(role, "reasoning", thought)] if (thought := message.get("reasoning_content")) else []
    parts += [Part(role, "text", b["text"]) if "text" in b else Part(role, "image", json.dumps(b)) for b in blocks]
    for call in message.get("tool_calls", ()):
        parts.append(Part(role, "call", call["function"]["arguments"], call["id"], call["function"]["name"]))
    return Message(role, tuple(parts))


def meter(request: Request, body: dict[str, Any], cache: set[int]) -> Usage:
    prompt, model = request.prompt, request.model
    sizes = totals(prompt.parts)
    if sizes[-1] > model.limit:
        request.usage = Usage(sizes[-1])
        raise Refusal(
            f"This model's maximum context length is {model.limit} tokens. However, your messages resulted in "
            f"{sizes[-1]} tokens. Please reduce the length of the messages."
            if model.names_limit
            else "Your input exceeds the context window of this model. Please adjust your input and try again."
        )
    entries = [hash((model.name, digest)) for digest in prompt.digests]
    cached = next((sizes[end] for end in reversed(range(len(entries))) if entries[end] in cache), 0)
    cache.update(entries if model.partial_reuse else (entries[end] for end in (prompt.preamble, prompt.lasting, -1)))
    return Usage(sizes[-1], cached, sizes[-1] - cached)


def error(message: str) -> dict[str, Any]:
    return {"error": {"message": message, "type": "invalid_request_error", "param": "messages", "code": None}}


def stream(request: Request, reply: Reply) -> str:
    deltas: list[dict[str, Any]] = [{"role": "assistant"}]
    if reply.reasoning:
        deltas.append({"reasoning_content": reply.reasoning})
    if reply.text:
        deltas.append({"content": reply.text})
    for index, call in enumerate(reply.calls):
        function = {"name": call.name, "arguments": json.dumps(call.input)}
        deltas.append({"tool_calls": [{"index": index, "id": call.id, "type": "function", "function": function}]})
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
    chunks: list[dict[str, Any]] = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks += [{"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}, {"choices": [], "usage": usage}]
    head = {"id": "chatcmpl-scripted", "object": "chat.completion.chunk", "model": request.model.id}
    return "".join(f"data: {json.dumps(head | chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
