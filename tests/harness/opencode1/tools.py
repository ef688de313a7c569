"""The names that 1.x has for OpenCode 2's tools and their arguments."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class _Names:
    tools: dict[str, str]
    arguments: dict[str, dict[str, str]] = field(default_factory=dict)  # by the tool's name before translation

    def tool(self, name: str) -> str:
        return self.tools.get(name, name)

    def input(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        names = self.arguments.get(tool, {})
        return {names.get(name, name): value for name, value in arguments.items()}

    def input_text(self, tool: str, text: str) -> str:
        with suppress(ValueError):  # Foldline may have clipped it
            if tool in self.arguments and isinstance(arguments := json.loads(text), dict):
                return json.dumps(self.input(tool, arguments), separators=(",", ":"), ensure_ascii=False)
        return text

    def reversed(self) -> "_Names":
        arguments = {self.tool(tool): _flipped(names) for tool, names in self.arguments.items()}
        return _Names(_flipped(self.tools), arguments)


def _flipped(names: dict[str, str]) -> dict[str, str]:
    return {new: old for old, new in names.items()}


TO_1 = _Names(
    {"shell": "bash", "subagent": "task", "patch": "apply_patch"},
    {
        "read": {"path": "filePath"},
        "write": {"path": "filePath"},
        "edit": {"path": "filePath"},
        "skill": {"id": "name"},
        "subagent": {"agent": "subagent_type", "sessionID": "task_id"},
    },
)
TO_2 = TO_1.reversed()
