"""Claude on Amazon Bedrock's Converse API: Anthropic's rules in other words, and a binary event stream."""

import json
import struct
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

from foldline.demo.loopback import Response
from foldline.demo.prompt import Part, Prompt, Refusal, Usage, result, split_results
from foldline.demo.reply import Reply
from foldline.demo.wire import Json
from tests.harness import anthropic, signing
from tests.harness.faults import Failure
from tests.harness.request import Request

_STRING_HEADER = 7
_FRAME_BYTES = 16  # two lengths and two checksums
_EXCEPTIONS = {400: "validationException", 429: "throttlingException", 503: "serviceUnavailableException"}


def parse(body: Json) -> Prompt:
    tools = _parts("system", body.get("toolConfig", {}).get("tools", ()))
    messages = (
        m for sent in body["messages"] for m in split_results(sent["role"], _parts(sent["role"], sent["content"]))
    )
    return Prompt(tuple(tools), tuple(_parts("system", body.get("system", ()))), tuple(messages))


def _parts(role: str, blocks: Iterable[Json]) -> list[Part]:
    """A cache point is a block of its own. Here it marks the block before it."""
    parts: list[Part] = []
    for block in blocks:
        if "cachePoint" not in block:
            parts.append(_part(role, block))
        elif parts:
            parts[-1] = replace(parts[-1], marked=True)
    return parts


def _part(role: str, block: Json) -> Part:
    match block:
        case {"text": text}:
            return Part(role, "text", text)
        case {"json": value}:
            return Part(role, "text", json.dumps(value))
        case {"toolSpec": tool}:
            return Part(role, "tool", json.dumps(tool), name=tool["name"])
        case {"reasoningContent": {"reasoningText": thinking}}:
            return Part(role, "reasoning", thinking["text"], thinking.get("signature", ""))
        case {"toolUse": call}:
            return Part(role, "call", json.dumps(call["input"]), call["toolUseId"], call["name"])
        case {"toolResult": answer}:
            return result(answer["toolUseId"], _parts(role, answer["content"]))
        case _:
            return Part(role, "image", json.dumps(block))


def max_tokens(body: Json) -> int | None:
    cap: int | None = body.get("inferenceConfig", {}).get("maxTokens")
    return cap


def check(request: Request, body: Json) -> None:
    if any((message["role"] == "user") != (turn % 2 == 0) for turn, message in enumerate(body["messages"])):
        raise Refusal("A conversation must start with a user message, and alternate between user and assistant roles.")
    if any(part.kind == "text" and not part.text.strip() for part in request.prompt.parts):
        raise Refusal("The text field in the ContentBlock object is blank. Add text to the text field, and try again.")
    if request.calls and not request.tools:
        raise Refusal("The toolConfig field must be defined when using toolUse and toolResult content blocks.")
    if "context_management" in body:  # Claude's own fields go in additionalModelRequestFields
        raise Refusal(anthropic.NO_CLEARING)
    anthropic.check(request, body)


def meter(request: Request, body: Json, cache: set[int]) -> Usage:
    fields = body.get("additionalModelRequestFields", {})
    return anthropic.meter_claude(request, fields, fields.get("anthropic_beta", ()), cache)


def error(message: str) -> Json:
    return {"message": message}


def too_long(request: Request) -> Json:
    return error("Input is too long for requested model.")


def _blocks(request: Request, reply: Reply) -> Iterator[tuple[Json | None, list[Json]]]:
    """Each block of the answer: its start, if it has one, and its deltas."""
    if reply.reasoning:
        pieces = ({"text": reply.reasoning}, {"signature": signing.sign_thinking(request, reply)})
        yield None, [{"reasoningContent": piece} for piece in pieces]
    if reply.text:
        yield None, [{"text": reply.text}]
    for call in reply.calls:
        yield {"toolUse": {"toolUseId": call.id, "name": call.name}}, [{"toolUse": {"input": json.dumps(call.input)}}]


def _events(request: Request, reply: Reply) -> Iterator[tuple[str, Json]]:
    yield "messageStart", {"role": "assistant"}
    for index, (start, deltas) in enumerate(_blocks(request, reply)):
        if start:
            yield "contentBlockStart", {"contentBlockIndex": index, "start": start}
        yield from (("contentBlockDelta", {"contentBlockIndex": index, "delta": delta}) for delta in deltas)
        yield "contentBlockStop", {"contentBlockIndex": index}
    yield "messageStop", {"stopReason": anthropic.stop_reason(reply)}
    usage = {
        "inputTokens": request.usage.uncached,
        "cacheReadInputTokens": request.cached,
        "cacheWriteInputTokens": request.written,
        "outputTokens": reply.tokens,
        "totalTokens": request.tokens + reply.tokens,
    }
    yield "metadata", {"usage": usage}


def stream(request: Request, reply: Reply) -> Response:
    return _event_stream("event", _events(request, reply))


def broken_stream(failure: Failure) -> Response:
    name = _EXCEPTIONS.get(failure.status, "internalServerException")
    return _event_stream("exception", [(name, error(failure.error["message"]))])


def _event_stream(kind: str, events: Iterable[tuple[str, Json]]) -> Response:
    frames = (
        _frame({":message-type": kind, f":{kind}-type": name, ":content-type": "application/json"}, payload)
        for name, payload in events
    )
    return Response(200, "application/vnd.amazon.eventstream", b"".join(frames))


def _frame(headers: dict[str, str], payload: Json) -> bytes:
    head = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", _STRING_HEADER, len(value)) + value.encode()
        for name, value in headers.items()
    )
    body = json.dumps(payload).encode()
    return _checked(_checked(struct.pack(">II", _FRAME_BYTES + len(head) + len(body), len(head))) + head + body)


def _checked(data: bytes) -> bytes:
    return data + struct.pack(">I", zlib.crc32(data))
