"""Stored rows as the messages that a model gets, and those messages as sizes and as text."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple
from urllib.parse import unquote

from foldline.core.host.media import decoded, encrypted_tokens, file_tokens, reasoning_tokens
from foldline.core.host.opencode2.notes import digest, rules_in
from foldline.core.host.opencode2.store import Row, UnknownFormat
from foldline.core.policy.tally import Usage
from foldline.core.policy.transcript import OWN_TOOLS, PROVIDER_CHECKPOINT, Entry, Kind, Output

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
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")  # OpenCode sends no attached image of another type
_SHELL = "The following shell command was executed by the user:\n\nCommand:\n{}\n\nOutput:\n{}"
_ENCRYPTED_PAGE = re.compile(r'"encrypted_content": ?"([^"]*)"')  # in the results of Anthropic's web search


class Call(NamedTuple):
    ref: str
    tool: str
    input: Any
    text: str  # of its result
    files: tuple[dict[str, Any], ...]  # of its result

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
        words, files, encrypted = _contents(self.messages[0]["content"], count)
        media = _media(files)
        outputs = tuple([_output(call, count) for call in self.calls()])
        own = outputs and OWN_TOOLS.issuperset([output.tool for output in outputs])
        tokens = count(words) + media + encrypted + _ENVELOPE * (1 + 2 * len(outputs))
        kind = Kind.OWN if own else _KINDS[self.ref[0]]
        entry = Entry(self.ref, kind, self.step, tokens, media, outputs, self.id, self.text[:_LABEL_CHARS], len(files))
        if kind is Kind.NOTE:
            return replace(entry, rules=rules_in(words))
        return replace(entry, digest=digest(words)) if kind in (Kind.BLOCK, Kind.COPY) else entry

    def attachments(self, ref: str) -> list[dict[str, Any]]:
        """The images and documents of the message or of one of its outputs, as parts for a user's message."""
        if ref == self.ref:
            return self._parts("media")
        files = (file for call in self.calls() if call.ref == ref for file in call.files)
        return [
            _media_part(file["mime"], file["uri"].partition(",")[2]) for file in files if file["uri"][:5] == "data:"
        ]


def said(ref: str, step: int, message_id: str, text: str, attachments: Iterable[dict[str, Any]] = ()) -> Passage:
    """A passage that Foldline supplies itself."""
    content = [{"type": "text", "text": text}, *attachments]
    return Passage(ref, step, [{"id": message_id, "role": "user", "content": content}])


def _media_part(mime: str, data: str) -> dict[str, Any]:
    return {"type": "media", "media": {"source": {"type": "base64", "data": data, "mediaType": mime}}}


def is_providers_checkpoint(row: Row) -> bool:
    """A compaction that the provider made. OpenCode sends it only to the model that made it."""
    return row.type == "compaction" and "messages" in (row.data.get("native") or {})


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
    failed = "error" in row.data
    # OpenCode sends none of the reasoning of a response that failed, or that broke off while it was reasoning.
    reasons = not failed and not any(map(_is_cut_off, row.data["content"]))
    for part in row.data["content"]:
        native = {"providerMetadata": part["native"]} if part.get("native") and not failed else {}
        if part["type"] == "tool":
            state, named = part["state"], {"id": part["id"], "name": part["name"]}
            result = {"type": "tool-result", **named, "result": _stored_result(state)}
            call = {"type": "tool-call", **named, "input": state.get("input", {}), **native}
            if part.get("executed"):  # by the provider, which keeps the result inside the response
                content += ({**call, "providerExecuted": True}, {**result, "providerExecuted": True})
            else:
                content.append(call)
                results.append({"role": "tool", "content": [result]})
        elif (reasons and (part["text"] or native)) if part["type"] == "reasoning" else part["text"]:
            content.append({"type": part["type"], "text": part["text"], **native})
    if content:
        yield {"id": row.id, "role": "assistant", "content": content}
        yield from results


def _is_cut_off(part: dict[str, Any]) -> bool:
    return part["type"] == "reasoning" and "time" in part and "completed" not in part["time"]


def _stored_result(state: dict[str, Any]) -> dict[str, Any]:
    content = state.get("content") or []
    if state["status"] != "completed":
        return {"type": "error", "value": {"error": state.get("error", {}), "content": content}}
    if len(content) == 1 and content[0]["type"] == "text":
        return {"type": "text", "value": content[0]["text"]}
    return {"type": "content", "value": content}


def _input(row: Row) -> Iterator[Message]:
    data = row.data
    if is_providers_checkpoint(row):
        parts = [part for message in data["native"]["messages"] for part in message["content"]]
        yield {"id": PROVIDER_CHECKPOINT, "role": "user", "content": parts}
        return
    if row.type == "shell":
        background = data.get("metadata", {}).get("background")
        texts = [] if background else [_SHELL.format(data["command"], data.get("output", {}).get("output", ""))]
    elif row.type == "location-switched":
        texts = [f"The working directory has been changed to {data['location']['directory']}."]
    elif row.type == "compaction":
        texts = [data["summary"], data.get("metadata", {}).get("recent")] if data["status"] == "completed" else []
    else:
        texts = [*(skill.get("text") for skill in data.get("skills", ())), data["text"]]
    content = [{"type": "text", "text": text} for text in texts if text]
    content += (part for file in _distinct(data.get("files", ())) for part in _attachment(file))
    if content:
        # OpenCode sends a system message without its id, so no plan can name it.
        yield {"id": "" if row.type == "system" else row.id, "role": "user", "content": content}


def _distinct(files: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """OpenCode sends a pasted image once, however often the prompt mentions it."""
    seen = set()
    for file in files:
        mention = file.get("mention", {}).get("text")
        if mention and file["mime"] in _IMAGES and "uri" not in file.get("source", {}):
            key = (mention, file.get("name"), file.get("description"), file.get("data") or file.get("uri"))
            if key in seen:
                continue
            seen.add(key)
        yield file


def _attachment(file: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """OpenCode stores every kind of text as text/plain, and sends nothing for sound, video or other binary files."""
    mime, data, uri = file["mime"], file.get("data", ""), file.get("source", {}).get("uri", "")
    path = unquote(uri.removeprefix("file://").partition("?")[0]) if uri.startswith("file://") else ""
    if mime in _IMAGES or mime == "application/pdf":
        if path:
            yield {"type": "text", "text": f"Attached file: {path}"}
        yield _media_part(mime, data)
    elif mime in ("text/plain", "application/x-directory"):
        name = file.get("name") or uri or "inline attachment"
        heading = f"Attached file: {name}" if mime == "text/plain" else f"Attached directory: {path or name}"
        if "description" in file:
            heading += f"\nDescription: {file['description']}"
        yield {"type": "text", "text": f"\n\n{heading}\n\n{decoded(data).decode(errors='replace')}"}


def _contents(parts: list[dict[str, Any]], count: Counter) -> tuple[str, list[dict[str, Any]], int]:
    """A message's text, its files, and the tokens that encrypted content adds to the text."""
    words, files, encrypted = [], [], 0
    for part in parts:
        text = part.get("text") or ""
        if part["type"] == "media":
            files.append(part["media"]["source"])
        elif part["type"] == "compaction":
            encrypted += encrypted_tokens(part.get("encrypted") or "")
        elif part["type"] == "tool-call":
            text = str(part["name"]) + _json(part["input"])
        elif part["type"] == "tool-result":  # of a tool that the provider ran
            text, attached = _result(part["result"])
            files += attached
            encrypted += sum(map(encrypted_tokens, _ENCRYPTED_PAGE.findall(text)))
            text = _ENCRYPTED_PAGE.sub("", text)
        if part["type"] != "tool-result" and (hidden := reasoning_tokens(part.get("providerMetadata"))):
            # The text of encrypted reasoning is a copy or a summary of it, and the model reads only one of the two.
            encrypted += max(hidden - count(text), 0) if part["type"] == "reasoning" else hidden
        words.append(text)
    return "\n".join(words), files, encrypted


def _result(result: dict[str, Any]) -> tuple[str, tuple[dict[str, Any], ...]]:
    value = result["value"]
    if result["type"] == "content":
        text = "\n".join(part["text"] for part in value if part["type"] == "text")
        return text, tuple(part for part in value if part["type"] == "file")
    return value if isinstance(value, str) else _json(value), ()


def _media(files: Iterable[dict[str, Any]]) -> int:
    """A tool's file has `mime` and `uri`, and a user's has `mediaType` and `data`."""
    return sum(
        file_tokens(file.get("mime") or file.get("mediaType") or "", str(file.get("uri") or file.get("data") or ""))
        for file in files
    )


def _output(call: Call, count: Counter) -> Output:
    media = _media(call.files) if call.files else 0
    tiny = not media and len(call.text) <= _TINY and len(call.text.encode(errors="replace")) <= _TINY
    target = call.target[:_LABEL_CHARS]
    return Output(call.ref, call.tool, count(call.text) + media, media, target, call.path, tiny, len(call.files))
