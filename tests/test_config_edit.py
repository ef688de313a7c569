from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldline.core.disk import jsonc
from foldline.core.host.opencode2.config_edit import switch_back, switch_off


def parse(text):
    return jsonc.parse(Path("opencode.jsonc"), text)


gaps = st.sampled_from(["", " ", "\n  ", "\r\n\t", ' // "compaction": {,\n', " /* } é */ ", "/*\n*/"])
scalars = st.sampled_from(["true", "false", "null", "1", '"// \\" {"', "[1,]", "{}", "{env:X}"])


@st.composite
def objects(draw, members):
    chosen = draw(st.lists(st.sampled_from(list(members)), unique=True))
    texts = [f'{draw(gaps)}"{key}"{draw(gaps)}:{draw(gaps)}{draw(members[key])}{draw(gaps)}' for key in chosen]
    return "{" + ",".join(texts) + (draw(st.sampled_from(["", ","])) if texts else "") + draw(gaps) + "}"


sections = objects({"auto": scalars, "buffer": scalars})
configs = objects({"$schema": scalars, "compaction": sections | scalars, "agents": objects({"compaction": sections})})


@given(configs)
@settings(max_examples=200, deadline=None, database=None, derandomize=True)
def test_any_config_is_switched_off_and_back(text):
    before = parse(text)
    kept = before["compaction"] if isinstance(before.get("compaction"), dict) else {}
    edit = switch_off(text)
    edited = edit.apply(text)

    assert parse(edited) == {**before, "compaction": {**kept, "auto": False}}
    assert switch_back(edited, edit) == text
    assert parse(switch_back("// added later\n" + edited, edit)) == before


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("{}", '{ "compaction": { "auto": false } }'),
        ('{ // mine\r\n\t"a": 1\r\n}', '{ // mine\r\n\t"compaction": { "auto": false },\r\n\t"a": 1\r\n}'),
        ('{\n "$schema": "s",\n "a": 1\n}', '{\n "$schema": "s",\n "compaction": { "auto": false },\n "a": 1\n}'),
        ('{"compaction": {\n    "buffer": 1\n}}', '{"compaction": {\n    "auto": false,\n    "buffer": 1\n}}'),
        ('{"compaction": {"auto": true /* on */}}', '{"compaction": {"auto": false /* on */}}'),
    ],
)
def test_the_edit_follows_the_layout(before, after):
    assert switch_off(before).apply(before) == after


@pytest.mark.parametrize(
    ("users", "expected"),
    [
        ('{\n  "compaction": { "auto": false },\n  "a": 2\n}', '{\n  "a": 2\n}'),
        ('{\n  "a": 1,\n  "compaction": {\n    "auto": false\n  }\n}', '{\n  "a": 1\n}'),
        ('{"compaction": { "auto": false, "buffer": 9 }}', '{"compaction": { "buffer": 9 }}'),
        ('{\n  "compaction": { "auto": false }, // why?\n  "a": 1\n}', '{\n  // why?\n  "a": 1\n}'),
        ('{"compaction": { "auto": true }}', '{"compaction": { "auto": true }}'),
        ('{"b": 1}', '{"b": 1}'),
    ],
)
def test_later_edits_are_kept(users, expected):
    assert switch_back(users, switch_off('{\n  "a": 1\n}')) == expected
