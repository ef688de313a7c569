"""A project directory, with generated files for the scripted agent to read."""

import random
import re
from itertools import count
from pathlib import Path

from foldline.demo.reply import Call, Reply

MARKER = re.compile(r"MARK\d{5,}")
_LINE = 96
_LINE_NUMBER = 4  # about what `read` puts before each line
_WORDS = re.findall(
    r"\w+",
    "the parser reads each token and builds a tree of nodes which later passes check for types then lower into "
    "simple blocks while errors keep their place in source so that every message can point to one line",
)
_PROSE = " ".join(random.Random(0).choices(_WORDS, k=4000))


def prose(chars: int, seed: int = 0) -> str:
    """Plain words, exactly `chars` long."""
    start = seed * 101 % len(_PROSE)
    return (_PROSE * ((start + chars) // len(_PROSE) + 1))[start : start + chars].strip().ljust(chars, ".")


def file_name(number: int) -> str:
    return f"src/module_{number:05}.txt"


def marker(number: int) -> str:
    return f"MARK{number:05}"


def file_text(number: int, chars: int) -> str:
    """Opens with its marker, and comes to about `chars` once `read` has numbered its lines."""
    text = prose(chars * _LINE // (_LINE + _LINE_NUMBER + 1), number)
    return "\n".join([marker(number), *(text[start : start + _LINE] for start in range(0, len(text), _LINE))])


class Project:
    def __init__(self, path: Path) -> None:
        (path / ".opencode").mkdir(parents=True, exist_ok=True)
        self.path = path.resolve()
        self.numbers = count(1)
        self.markers: list[str] = []  # of the files generated so far

    def write(self, name: str, content: str | bytes) -> Path:
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def read(self, chars: int = 2000, call_id: str = "") -> Call:
        """A call that reads a new file. OpenCode cuts an output at about 50,000 characters."""
        number = next(self.numbers)
        self.write(file_name(number), file_text(number, chars))
        self.markers.append(marker(number))
        return self.reading(self.path / file_name(number), call_id)

    def reading(self, file: Path, call_id: str = "") -> Call:
        return Call("read", {"path": file.relative_to(self.path).as_posix()}, call_id)

    def steps(
        self,
        steps: int,
        output_chars: int = 2000,
        text_chars: int = 0,
        reasoning_chars: int = 0,
        parallel: int = 1,
        call_id: str = "",
    ) -> list[Reply]:
        """Steps that each read `parallel` new files. A `call_id` of "read:{}" gives every step read:0, read:1…"""
        return [
            Reply(
                prose(text_chars, step),
                tuple(self.read(output_chars, call_id.format(position)) for position in range(parallel)),
                prose(reasoning_chars, step + 1),
            )
            for step in range(steps)
        ]
