"""A project with settings, pictures and jobs."""

import json
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from foldline.demo import project
from foldline.demo.project import file_name
from foldline.demo.reply import Call

PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d49484452000000010000000108060000001f15c489"
    "0000000d4944415478da6364f8cf500f00038601805a347d6b0000000049454e44ae426082"
)


def write_settings(directory: Path, settings: Mapping[str, object] | str) -> Path:
    """Replaces the compress.jsonc in `directory`. A string is written as it is."""
    directory.mkdir(parents=True, exist_ok=True)
    draft = directory / "compress.draft"
    draft.write_text(settings if isinstance(settings, str) else json.dumps(settings, indent=2), "utf-8")
    return draft.replace(directory / "compress.jsonc")


class Project(project.Project):
    def configure(self, settings: Mapping[str, object] | str) -> Path:
        return write_settings(self.path / ".opencode", settings)

    def writing(self, text: str, tools: Collection[str]) -> Call:
        """A call that makes a new file. OpenCode gives GPT models `patch`, and no `write`."""
        name = file_name(next(self.numbers))
        if "write" in tools:
            return Call("write", {"path": name, "content": text})
        added = "".join(f"+{line}\n" for line in text.splitlines())
        return Call("patch", {"patchText": f"*** Begin Patch\n*** Add File: {name}\n{added}*** End Patch"})

    def job(self, output: str) -> tuple[Call, Callable[[], object]]:
        """A call that starts a background job, and what makes that job print `output` and end."""
        name = f"job_{next(self.numbers)}.txt"
        command = f"until [ -s {name} ]; do sleep 0.1; done; cat {name}"
        return Call("shell", {"command": command, "background": True}), lambda: self.write(name, output)

    def image(self) -> Path:
        return self.write(f"shots/shot_{next(self.numbers):05}.png", PNG)
