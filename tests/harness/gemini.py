"""Google's Gemini API: turns of calls and responses, and a thought signature on each step's first call."""

import json
from collections.abc import Iterator
from itertools import pairwise

from foldline.demo import tokens
from foldline.demo.loopback import Response
from foldline.demo.prompt import Part, Prompt, Refusal, Usage, result, split_results
from foldline.demo.reply import Reply
from foldline.demo.request import Request
from foldline.demo.wire import Json, event_stream
from tests.harness import signing
from tests.harness.cache import by_prefix
from tests.harness.faults import Failure

UNSIGNED = "skip_thought_signature_validator"  # Google's stand-in, for a call that another model made


def parse(body: Json) -> Prompt:
    declared = (tool for group in body.get("tools", ()) for tool in group["functionDeclarations"])
    tools = tuple(Part("system", "tool", json.dumps(tool), name=tool["name"]) for tool in declared)
    system = tuple(_part("system", part) for part in body.get("systemInstruction", {}).get("parts", ()))
    messages = []
    for turn in body["contents"]:
        role = "assistant" if turn["role"] == "model" else "user"
        messages += split_results(role, [_part(role, part) for part in turn["parts"]])
    return Prompt(tools, system, tuple(messages))


def _part(role: str, part: Json) -> Part:
    if call := part.get("functionCall"):
        return Part(role, "call", json.dumps(call.get("args", {})), call.get("id", call["name"]), call["name"])
    if answer := part.get("functionResponse"):
        content = answer["response"].get("content", answer["response"])
        text = Part(role, "text", content if isinstance(content, str) else json.dumps(content))
        media = (_part(role, item) for item in answer.get("parts", ()))
        return result(answer.get("id", answer["name"]), [text, *media])
    if "text" in part:
        return Part(role, "reasoning" if part.get("thought") else "text", part["text"])
    return Part(role, "image", json.dumps(part))


def max_tokens(body: Json) -> int | None:
    cap: int | None = body.get("generationConfig", {}).get("maxOutputTokens")
    return cap


def _having(key: str, turn: Json) -> list[Json]:
    return [part for part in turn["parts"] if key in part]


def check(request: Request, body: Json) -> None:
    turns = body["contents"]
    if not all(turn["parts"] for turn in turns):
        raise Refusal("Unable to submit request because it must include at least one parts field.")
    edge: Json = {"role": "model", "parts": []}
    for before, turn in pairwise([edge, *turns, edge]):
        if _having("functionCall", turn) and before["role"] == "model":
            raise Refusal(
                "Please ensure that function call turn comes immediately after a user turn or after a function "
                "response turn."
            )
        if len(_having("functionCall", before)) != len(_having("functionResponse", turn)):
            raise Refusal(
                "Please ensure that the number of function response parts is equal to the number of function call "
                "parts of the function call turn."
            )
    prompts = (at for at, turn in enumerate(turns) if turn["role"] == "user" and not _having("functionResponse", turn))
    current = max(prompts, default=0)
    for at, turn in enumerate(turns):
        for position, part in enumerate(_having("functionCall", turn)):
            name, signature = part["functionCall"]["name"], part.get("thoughtSignature")
            if not signature and position == 0 and at > current:
                raise Refusal(f"Function call `{name}` in the {at}. content block is missing a `thought_signature`.")
            if signature and signature != UNSIGNED and signing.unseal(request.model, name, signature) is None:
                raise Refusal("Corrupted thought signature.")


def meter(request: Request, body: Json, cache: set[int]) -> Usage:
    return by_prefix(request, request.prompt.pieces, cache)


def error(message: str) -> Json:
    return {"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}


def too_long(request: Request) -> Json:
    count, limit = (f" ({request.tokens})", f" ({request.limit})") if request.model.names_limit else ("", "")
    return error(f"The input token count{count} exceeds the maximum number of tokens allowed{limit}.")


def _parts(request: Request, reply: Reply) -> Iterator[Json]:
    if reply.reasoning:
        yield {"text": reply.reasoning, "thought": True}
    if reply.text:
        yield {"text": reply.text}
    for position, call in enumerate(reply.calls):
        signature = {} if position else {"thoughtSignature": signing.seal(request.model, call.name, call.id)}
        yield {"functionCall": {"id": call.id, "name": call.name, "args": call.input}, **signature}


def stream(request: Request, reply: Reply) -> Response:
    thoughts = tokens.count(reply.reasoning)
    usage = {
        "promptTokenCount": request.tokens,
        "cachedContentTokenCount": request.cached,
        "candidatesTokenCount": reply.tokens - thoughts,
        "thoughtsTokenCount": thoughts,
        "totalTokenCount": request.tokens + reply.tokens,
    }
    chunks = [{"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in _parts(request, reply)]
    end = {"candidates": [{"finishReason": "MAX_TOKENS" if reply.cut_off else "STOP"}], "usageMetadata": usage}
    return event_stream([*chunks, end])


def broken_stream(failure: Failure) -> Response:
    return event_stream([{"error": {**failure.error, "code": failure.status}}])
