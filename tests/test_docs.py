"""The manual against the code. With FOLDLINE_UPDATE_DOCS=1, the generated tables are rewritten."""

import os
import re
from pathlib import Path

import pytest

from foldline.app.cli import COMMANDS, build_parser
from foldline.core.engine.slash import HELP
from foldline.core.settings.schema import reference_table

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "docs" / "reference.md"


def command_table():
    [parsers] = [action.choices for action in build_parser()._actions if action.dest == "command"]
    rows = ["| Command | Does |", "| --- | --- |", "| `foldline` | Opens [the pane](pane.md) |"]
    for name, summary in COMMANDS.items():
        usage = " ".join(parsers[name].format_usage().split()[1:]).replace(" [-h]", "").replace(" [--session ID]", "")
        rows.append("| `{}` | {} |".format(usage.replace("|", r"\|"), summary[0].upper() + summary[1:]))
    return "\n".join(rows)


@pytest.mark.parametrize(("name", "table"), [("commands", command_table), ("settings", reference_table)])
def test_the_reference_is_current(name, table):
    text = REFERENCE.read_text("utf-8")
    current = re.sub(f"(?s)(?<=<!-- {name} -->\n).*(?=<!-- /{name} -->)", lambda _: table().strip() + "\n", text)
    if os.environ.get("FOLDLINE_UPDATE_DOCS"):
        REFERENCE.write_text(text := current, "utf-8")

    assert table().strip() in text
    assert text == current


def test_every_slash_command_is_in_the_reference():
    assert all(f"`{command}" in REFERENCE.read_text("utf-8") for command in re.findall(r"/compress \w+", HELP))


@pytest.mark.parametrize("page", [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))

    assert [target for target in targets if not (page.parent / target).exists()] == []
