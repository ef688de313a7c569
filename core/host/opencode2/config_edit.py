"""Sets `compaction.auto` to false in the text of an OpenCode config, and takes that back. Nothing else moves."""

import hashlib
import re
from dataclasses import dataclass

from foldline.core.disk import jsonc
from foldline.core.disk.jsonc import Node

_AUTO = '"auto": false'
_COMPACTION = f'"compaction": {{ {_AUTO} }}'
_REST_OF_LINE = re.compile(r"(?:[ \t]|/\*(?:(?!\*/).)*\*/)*(?://[^\r\n]*)?(?=[\r\n])")


@dataclass(frozen=True, slots=True)
class Edit:
    """`old` became `new` at offset `at`. The rest of the file is not kept, because it can hold API keys."""

    keys: tuple[str, ...]
    at: int
    old: str
    new: str
    digest_before: str

    def apply(self, text: str) -> str:
        return text[: self.at] + self.new + text[self.at + len(self.old) :]


def switch_off(text: str) -> Edit:
    """The smallest edit to a text that parses."""
    newline = "\r\n" if "\r\n" in text else "\n"
    root = jsonc.outline(text)
    keys: tuple[str, ...] = ("compaction",)
    if not root:
        gap = newline if text.strip("\ufeff") and not text.endswith("\n") else ""
        at, old, new = len(text), "", f"{gap}{{{newline}  {_COMPACTION}{newline}}}{newline}"
    elif not (section := root.find("compaction")):
        at, old, new = _insertion(text, root, _COMPACTION, newline)
    elif not re.match(r"\{(?!env:|file:)", text[section.start : section.end]):
        at, old, new = section.start, text[section.start : section.end], f"{{ {_AUTO} }}"
    else:
        keys = ("compaction", "auto")
        auto = section.find("auto")
        at, old, new = (
            (auto.start, text[auto.start : auto.end], "false") if auto else _insertion(text, section, _AUTO, newline)
        )
    return Edit(keys, at, old, new, _digest(text))


def switch_back(text: str, edit: Edit) -> str:
    """Undoes `edit` in a text that parses: to the byte if nothing else changed, else around the user's own edits."""
    exact = text[: edit.at] + edit.old + text[edit.at + len(edit.new) :]
    if text.startswith(edit.new, edit.at) and _digest(exact) == edit.digest_before:
        return exact
    root = jsonc.outline(text)
    section = root and root.find("compaction")
    auto = section and section.find("auto")
    if not (root and section and auto) or text[auto.start : auto.end] != "false":
        return text  # the user has made the setting their own
    whole = edit.keys == ("compaction",)
    if whole and (len(section.children) > 1 or jsonc.has_comments(text[section.start : section.end])):
        return _without(text, section, auto)
    parent, node = (root, section) if whole else (section, auto)
    return text[: node.start] + edit.old + text[node.end :] if edit.old else _without(text, parent, node)


def describe(text: str, edit: Edit) -> str:
    """The edit as an instruction that a person can follow."""
    line = jsonc.line_at(text, edit.at)
    if edit.old:
        return f"on line {line}, set {_COMPACTION if edit.keys == ('compaction',) else _AUTO}"
    added = " ".join(edit.new.split())
    if not jsonc.outline(text):
        return f"add {added}"
    if _REST_OF_LINE.match(text, edit.at):
        return f"after line {line}, add {added}"
    column = len(text[: edit.at].rpartition("\n")[2])
    return f"on line {line}, after column {column}, add {added}"


def _insertion(text: str, parent: Node, member: str, newline: str) -> tuple[int, str, str]:
    """At the top of the object, so that no other member needs a new comma; `$schema` stays first if it has one."""
    at, following = parent.start + 1, parent.children
    if following and following[0].key == "$schema" and (comma := _comma_after(text, following[0])):
        at, following = comma, following[1:]
    member += "," if following else ""
    if rest := _REST_OF_LINE.match(text, at):
        indent = _indent(text, parent.children[0].lead) if parent.children else _indent(text, parent.lead) + "  "
        return rest.end(), "", newline + indent + member
    return at, "", f" {member}" + ("" if text[at] == " " else " ")


def _without(text: str, parent: Node, member: Node) -> str:
    """Removes a member with one comma, and its line if nothing else is on it."""
    start, end = member.lead, member.end
    if comma := _comma_after(text, member):
        text = text[: comma - 1] + text[comma:]
    elif len(parent.children) > 1 and (comma := _comma_after(text, parent.children[-2])):
        text, start, end = text[: comma - 1] + text[comma:], start - 1, end - 1
    before, after = text[:start], text[end:]
    if not re.match(r"[ \t]*[\r\n]", after):
        return before + after.lstrip(" \t")
    return re.sub(r"(\r?\n)?[ \t]*\Z", "", before, count=1) + after


def _comma_after(text: str, member: Node) -> int | None:
    token = next(jsonc.tokens(text, member.end))
    return token.end() if token[0] == "," else None


def _indent(text: str, offset: int) -> str:
    line = text[text.rfind("\n", 0, offset) + 1 : offset]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
