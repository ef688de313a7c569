"""JSON with comments: its values, and where each key stands in the text."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from foldline.core.errors import FoldlineError

_TOKEN = re.compile(
    r"""(?P<comment> //[^\r\n]* | /\*.*?\*/ )
      | (?P<variable> \{(?:env|file):[^}]+\} )  # OpenCode fills these in before it parses
      | "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*'
      | [{}\[\]:,] | [^\s\ufeff{}\[\]:,/]+""",
    re.DOTALL | re.VERBOSE,
)
_LINE_BREAK = re.compile(r"\r\n?|\n")


class BrokenFile(FoldlineError):
    def __init__(self, path: Path, line: int, cause: str) -> None:
        super().__init__(f"{path}:{line}: {cause}")


@dataclass(frozen=True, slots=True)
class Node:
    """A value at `text[start:end]`. Its key, if it has one, begins at `lead`."""

    key: str | int
    lead: int
    start: int
    end: int
    children: tuple["Node", ...] = field(repr=False)

    def find(self, *keys: str | int) -> "Node | None":
        if not keys:
            return self
        # Of two equal keys, the later one counts.
        child = next((child for child in reversed(self.children) if child.key == keys[0]), None)
        return child.find(*keys[1:]) if child else None


def decode(path: Path, data: bytes) -> str:
    """The file's text with its line ends and any BOM, so that it encodes to the same bytes."""
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BrokenFile(path, line, "this is not UTF-8 text. Save the file as UTF-8.") from error


def tokens(text: str, start: int = 0) -> Iterator[re.Match[str]]:
    return (token for token in _TOKEN.finditer(text, start) if not token["comment"])


def has_comments(text: str) -> bool:
    return any(token["comment"] for token in _TOKEN.finditer(text))


def line_at(text: str, offset: int) -> int:
    return len(_LINE_BREAK.findall(text, 0, offset)) + 1


def line_of(text: str, *keys: str | int) -> int:
    root = outline(text)
    node = root and root.find(*keys)
    return line_at(text, node.lead) if node else 1


def outline(text: str) -> Node | None:
    """The layout of a text that is known to parse; None if it holds only comments."""
    stream = tokens(text)

    def node(key: str | int, lead: int, first: re.Match[str]) -> Node:
        children: list[Node] = []
        token = first
        while first[0] in "{[" and (token := next(stream))[0] not in "}]":
            if token[0] == ",":
                continue
            if first[0] == "[":
                children.append(node(len(children), token.start(), token))
            else:
                next(stream)  # the colon
                children.append(node(token[0].strip("\"'"), token.start(), next(stream)))
        return Node(key, lead, first.start(), token.end(), tuple(children))

    first = next(stream, None)
    return node("", first.start(), first) if first else None


def parse(path: Path, text: str) -> dict[str, Any]:
    """Reads OpenCode's grammar and no more: JSON, comments and trailing commas."""
    trailing = {
        comma.start()
        for (before, comma), (_, after) in pairwise(pairwise(tokens(text)))
        if comma[0] == "," and after[0] in "}]" and before[0] not in "{["
    }

    def blank(token: re.Match[str]) -> str:
        if token["variable"]:
            return "null".ljust(len(token[0]))
        return " " * len(token[0]) if token["comment"] or token.start() in trailing else token[0]

    plain = _TOKEN.sub(blank, text).replace("\ufeff", " ", text.startswith("\ufeff"))
    try:
        return _object(path, json.loads(plain) if plain.strip() else {})
    except json.JSONDecodeError as error:
        raise _syntax_error(path, text, error.pos) from error


def parse_leniently(path: Path, text: str) -> dict[str, Any]:
    """Also reads what JSON5 allows, such as bare keys and single quotes."""
    import json5

    if not next(tokens(text), None):
        return {}
    value, error, offset = json5.parse(text)
    if error:
        raise _syntax_error(path, text, offset)
    return _object(path, value)


def _object(path: Path, value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise BrokenFile(path, 1, "the file must hold one object. Put its keys between { and }.")
    return value


def _syntax_error(path: Path, text: str, offset: int) -> BrokenFile:
    if rest := text[offset:].strip():
        found = rest.splitlines()[0][:24]
        cause = f"cannot read {found!r}. Look for a missing comma, quote or bracket here or just before."
    else:
        offset = len(text.rstrip())
        cause = "the file ends too early. Add the missing bracket or quote."
    return BrokenFile(path, line_at(text, offset), cause)
