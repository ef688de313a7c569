"""What the model is told. Each text is a file in this folder, with `$name` for what varies."""

from functools import cache
from pathlib import Path
from string import Template


@cache
def _template(name: str) -> Template:
    return Template(Path(__file__).with_name(f"{name}.md").read_text("utf-8").strip())


def render(name: str, /, **values: object) -> str:
    return _template(name).substitute(values)
