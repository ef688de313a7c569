"""The messages that a model gets, as sizes and as text.

A message is a dict with an `id`, a `role` and a list of parts as its `content`. Checkpoints store them in this form,
and every host gives them in it.
"""

import json
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from foldline.core.host.media import encrypted_tokens, file_tokens, reasoning_tokens
from foldline.core.policy import refs
from foldline.core.policy.refs import RefKind
from foldline.core.policy.tokens import Counter
from foldline.core.policy.transcript import OWN_TOOLS, Entry, Kind, Output

Message = dict[str, Any]

_KINDS = {RefKind.STEP: Kind.STEP, RefKind.PROMPT: Kind.USER, RefKind.NOTE: Kind.NOTE, RefKind.BLOCK: Kind.BLOCK}
_ENVELOPE = 8  # tokens around each message, call and result
_LABEL_CHARS = 160
_TINY = 46  # Anthropic's server leaves results up to this many bytes alone
_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_TARGETS = ("path", "filePath", "command", "pattern", "url", "query", "description")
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
    rules: tuple[tuple[str, int], ...] = ()  # see `Entry`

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
            Call(refs.part_of(self.ref, number), part["name"], part["input"], *_result(result))
            for number, (part, result) in enumerate(zip(asked, results, strict=False), 1)
        ]

    def entry(self, count: Counter) -> Entry:
        words, files, encrypted = _contents(self.messages[0]["content"], count)
        media = _media(files)
        outputs = tuple([_output(call, count) for call in self.calls()])
        own = outputs and OWN_TOOLS.issuperset([output.tool for output in outputs])
        tokens = count(words) + media + encrypted + _ENVELOPE * (1 + 2 * len(outputs))
        kind, label = Kind.OWN if own else _kind(self.ref), self.text[:_LABEL_CHARS]
        summed = checksum(words) if kind in (Kind.BLOCK, Kind.COPY) else 0
        return Entry(self.ref, kind, self.step, tokens, media, outputs, self.id, label, len(files), summed, self.rules)

    def unsigned(self) -> "Passage":
        """Without reasoning, signatures and the like, which each version of OpenCode stores in its own way."""
        first, *results = self.messages
        parts = (part for part in first["content"] if part["type"] != "reasoning" and part.get("text") != "")
        content = [{name: value for name, value in part.items() if name != "providerMetadata"} for part in parts]
        for result in results:
            result["content"][0]["result"].pop("loaded", None)
        return Passage(self.ref, self.step, [{"id": self.id, "role": first["role"], "content": content}, *results])

    def attachments(self, ref: str) -> list[dict[str, Any]]:
        """The images and documents of the message or of one of its outputs, as parts for a user's message."""
        if ref == self.ref:
            return self._parts("media")
        files = (file for call in self.calls() if call.ref == ref for file in call.files)
        return [media_part(file["mime"], file["uri"].partition(",")[2]) for file in files if file["uri"][:5] == "data:"]


def _kind(ref: str) -> Kind:
    counted = refs.kind_of(ref)
    return _KINDS[counted] if counted else Kind.COPY if refs.is_copy(ref) else Kind.FRAME


def checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


def own_passage(
    ref: str, step: int, made_at: int | str, text: str, attachments: Iterable[dict[str, Any]] = ()
) -> Passage:
    """A passage that Foldline supplies itself. `made_at`, a row or a cut, keeps its id apart from any other."""
    content = [{"type": "text", "text": text}, *attachments]
    return Passage(ref, step, [{"id": f"foldline:{made_at}:{ref}", "role": "user", "content": content}])


def media_part(mime: str, data: str) -> dict[str, Any]:
    return {"type": "media", "media": {"source": {"type": "base64", "data": data, "mediaType": mime}}}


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
