"""Stored rows as the messages that a model gets, and those messages as sizes and as text."""

import json
from base64 import b64decode
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from foldline.core.policy.tally import Usage
from foldline.core.policy.tokens import IMAGE_TOKENS
from foldline.core.policy.transcript import OWN_TOOLS, Entry, Kind, Output
from foldline.core.store.database import Row, UnknownFormat

Message = dict[str, Any]
Counter = Callable[[str], int]

# A ref counts the rows of these types.
REF_TYPES = {
    "s": ("assistant",),
    "u": ("user",),
    "n": ("synthetic", "skill", "shell", "system", "location-switched", "compaction"),
}
PREFIXES = {kind: prefix for prefix, kinds in REF_TYPES.items() for kind in kinds}
_KINDS = {"s": Kind.STEP, "u": Kind.USER, "n": Kind.NOTE, "b": Kind.BLOCK, "f": Kind.FRAME, "+": Kind.COPY}
_ENVELOPE = 8  # tokens around each message, call and result
_LABEL_CHARS = 160
_TINY = 46  # Anthropic's server leaves results up to this many bytes alone
_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_TARGETS = ("path", "filePath", "command", "pattern", "url", "query", "description")


class Call(NamedTuple):
    ref: str
    tool: str
    input: Any
    text: str  # of its result
    media: int

    def argument(self, *names: str) -> str:
        for name in names if isinstance(self.input, dict) else ():
            if isinstance(value := self.input.get(name), str):
                return value
        return ""

    @property
    def target(self) -> str:
        return self.argument(*_TARGETS)

    @property
    def path(self) -> str:
        return self.argument("path", "filePath")


@dataclass(frozen=True, slots=True)
class Passage:
    """The messages of one entry: a step has one for the response, then one for each result."""

    ref: str
    step: int
    messages: list[Message]

    @property
    def id(self) -> str:
        return str(self.messages[0].get("id", ""))

    def _parts(self, *kinds: str) -> list[dict[str, Any]]:
        return [part for part in self.messages[0]["content"] if part["type"] in kinds]

    @property
    def text(self) -> str:
        return "\n".join([part["text"] for part in self._parts("text")])

    @property
    def body(self) -> str:
        """Its text and its calls, without their results."""
        calls = (f"[Called {part['name']}: {_json(part['input'])}]" for part in self._parts("tool-call"))
        return "\n".join(filter(None, (self.text, *calls)))

    def calls(self) -> list[Call]:
        asked = [part for part in self._parts("tool-call") if not part.get("providerExecuted")]
        results = [part["result"] for message in self.messages[1:] for part in message["content"]]
        return [
            Call(f"{self.ref}.{number}", part["name"], part["input"], *_result(result))
            for number, (part, result) in enumerate(zip(asked, results, strict=False), 1)
        ]

    def entry(self, count: Counter) -> Entry:
        media, words = 0, []
        for part in self.messages[0]["content"]:
            if part["type"] == "media":
                media += _media(part["media"]["source"])
            else:
                words.append(_words(part))
        outputs = tuple([_output(call, count) for call in self.calls()])
        own = outputs and OWN_TOOLS.issuperset([output.tool for output in outputs])
        tokens = count("\n".join(words)) + media + _ENVELOPE * (1 + 2 * len(outputs))
        kind = Kind.OWN if own else _KINDS[self.ref[0]]
        return Entry(self.ref, kind, self.step, tokens, media, outputs, self.id, self.text[:_LABEL_CHARS])


def said(ref: str, step: int, message_id: str, text: str) -> Passage:
    """A passage that Foldline supplies itself."""
    return Passage(ref, step, [{"id": message_id, "role": "user", "content": [{"type": "text", "text": text}]}])


def passage_of(row: Row, ref: str, step: int) -> Passage | None:
    """None for a row that sends nothing to the model."""
    try:
        messages = list(_response(row) if row.type == "assistant" else _input(row))
    except (LookupError, TypeError, AttributeError) as error:
        raise UnknownFormat(f"message {row.id}") from error
    return Passage(ref, step, messages) if messages else None


def usage_of(row: Row) -> Usage:
    tokens = row.data.get("tokens") or {}
    cache = tokens.get("cache") or {}
    output = tokens.get("output", 0) + tokens.get("reasoning", 0)
    return Usage(int(tokens.get("input", 0)), int(output), int(cache.get("read", 0)), int(cache.get("write", 0)))


def _response(row: Row) -> Iterator[Message]:
    content: list[dict[str, Any]] = []
    results = []
    for part in row.data["content"]:
        if part["type"] == "tool":
            state, named = part["state"], {"id": part["id"], "name": part["name"]}
            result = {"type": "tool-result", **named, "result": _stored_result(state)}
            call = {"type": "tool-call", **named, "input": state.get("input", {})}
            if part.get("executed"):  # by the provider, which keeps the result inside the response
                content += ({**call, "providerExecuted": True}, {**result, "providerExecuted": True})
            else:
                content.append(call)
                results.append({"role": "tool", "content": [result]})
        elif (part["text"] or (part["type"] == "reasoning" and part.get("native"))) and not (
            part["type"] == "reasoning" and "error" in row.data
        ):
            content.append({"type": part["type"], "text": part["text"]})
    if content:
        yield {"id": row.id, "role": "assistant", "content": content}
        yield from results


def _stored_result(state: dict[str, Any]) -> dict[str, Any]:
    content = state.get("content") or []
    if state["status"] != "completed":
        return {"type": "error", "value": {"error": state.get("error", {}), "content": content}}
    if len(content) == 1 and content[0]["type"] == "text":
        return {"type": "text", "value": content[0]["text"]}
    return {"type": "content", "value": content}


def _input(row: Row) -> Iterator[Message]:
    data = row.data
    if row.type == "shell":
        background = data.get("metadata", {}).get("background")
        texts = [] if background else [f"The user ran: {data['command']}\n{data.get('output', {}).get('output', '')}"]
    elif row.type == "location-switched":
        texts = [f"The working directory is now {data['location']['directory']}."]
    elif row.type == "compaction":
        texts = [data["summary"], data.get("metadata", {}).get("recent")] if data["status"] == "completed" else []
    else:
        texts = [*(skill.get("text") for skill in data.get("skills", ())), data["text"]]
    content = [{"type": "text", "text": text} for text in texts if text]
    content += (_attachment(file) for file in data.get("files", ()))
    if content:
        # OpenCode sends a system message without its id, so no plan can name it.
        yield {"id": "" if row.type == "system" else row.id, "role": "user", "content": content}


def _attachment(file: dict[str, Any]) -> dict[str, Any]:
    heading = f"Attached file: {file.get('name', 'inline attachment')}"
    if "data" in file and file["mime"].startswith(("image/", "application/pdf")):
        return {
            "type": "media",
            "media": {"source": {"type": "base64", "data": file["data"], "mediaType": file["mime"]}},
        }
    text = b64decode(file.get("data", "")).decode(errors="replace") if file["mime"] == "text/plain" else ""
    return {"type": "text", "text": f"{heading}\n\n{text}"}


def _words(part: dict[str, Any]) -> str:
    if part["type"] == "tool-call":
        return str(part["name"]) + _json(part["input"])
    return _result(part["result"])[0] if part["type"] == "tool-result" else part.get("text") or ""


def _result(result: dict[str, Any]) -> tuple[str, int]:
    value = result["value"]
    if result["type"] == "content":
        text = "\n".join(part["text"] for part in value if part["type"] == "text")
        return text, sum(_media(part) for part in value if part["type"] == "file")
    return value if isinstance(value, str) else _json(value), 0


def _media(source: dict[str, Any]) -> int:
    """Providers scale an image down, but bill a document by the page, for which its size has to stand in."""
    if (source.get("mime") or source.get("mediaType") or "").startswith("image/"):
        return IMAGE_TOKENS
    return IMAGE_TOKENS + min(len(source.get("uri") or source.get("data") or "") // 40, 100_000)


def _output(call: Call, count: Counter) -> Output:
    tiny = not call.media and len(call.text) <= _TINY and len(call.text.encode(errors="replace")) <= _TINY
    return Output(
        call.ref, call.tool, count(call.text) + call.media, call.media, call.target[:_LABEL_CHARS], call.path, tiny
    )
