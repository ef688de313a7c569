"""The messages that OpenCode 2 makes of a stored row."""

from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote

from foldline.core.host.media import decoded
from foldline.core.host.passages import Message, media_part
from foldline.core.policy.transcript import PROVIDER_CHECKPOINT

_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")  # OpenCode sends no attached image of another type
_SHELL = "The following shell command was executed by the user:\n\nCommand:\n{}\n\nOutput:\n{}"


def is_providers_checkpoint(data: dict[str, Any]) -> bool:
    return "messages" in (data.get("native") or {})


def response_messages(message: str, data: dict[str, Any]) -> Iterator[Message]:
    content: list[dict[str, Any]] = []
    results = []
    failed = "error" in data
    # OpenCode sends none of the reasoning of a response that failed, or that broke off while it was reasoning.
    reasons = not failed and not any(map(_is_cut_off, data["content"]))
    for part in data["content"]:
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
        yield {"id": message, "role": "assistant", "content": content}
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


def input_messages(message: str, kind: str, data: dict[str, Any]) -> Iterator[Message]:
    if is_providers_checkpoint(data):
        parts = [part for kept in data["native"]["messages"] for part in kept["content"]]
        yield {"id": PROVIDER_CHECKPOINT, "role": "user", "content": parts}
        return
    if kind == "shell":
        background = data.get("metadata", {}).get("background")
        texts = [] if background else [_SHELL.format(data["command"], data.get("output", {}).get("output", ""))]
    elif kind == "location-switched":
        texts = [f"The working directory has been changed to {data['location']['directory']}."]
    elif kind == "compaction":
        texts = [data["summary"], data.get("metadata", {}).get("recent")] if data["status"] == "completed" else []
    else:
        texts = [*(skill.get("text") for skill in data.get("skills", ())), data["text"]]
    content = [{"type": "text", "text": text} for text in texts if text]
    content += (part for file in _distinct(data.get("files", ())) for part in _attachment(file))
    if content:
        # OpenCode sends a system message without its id, so no plan can name it.
        yield {"id": "" if kind == "system" else message, "role": "user", "content": content}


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
        yield media_part(mime, data)
    elif mime in ("text/plain", "application/x-directory"):
        name = file.get("name") or uri or "inline attachment"
        heading = f"Attached file: {name}" if mime == "text/plain" else f"Attached directory: {path or name}"
        if "description" in file:
            heading += f"\nDescription: {file['description']}"
        yield {"type": "text", "text": f"\n\n{heading}\n\n{decoded(data).decode(errors='replace')}"}
