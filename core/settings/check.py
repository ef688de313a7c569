"""Validates one settings file, and words what is wrong with it."""

import json
import re
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from foldline.core.disk import jsonc
from foldline.core.settings.schema import SettingsFile, all_keys

_FIELDS = dict(all_keys())
# Keys of the plugins that Foldline replaces. Real files still carry them, and some resemble a live key.
_RETIRED = re.compile(
    r"notification(Type)?|showCompression|settings|protectedTools|compress_map|(?i:.*(goal|persona).*)"
)
_BOUNDS = {"gt": "above", "ge": "at least", "le": "at most"}
_KINDS = {
    "bool_type": "true or false",
    "int_type": "a whole number",
    "float_type": "a number",
    "finite_number": "a number",
    "string_type": "text in quotes",
    "list_type": "a list in [ ]",
    "model_type": "an object in { }",
}


def check(path: Path, data: bytes) -> tuple[dict[str, Any], list[str]]:
    """The values that the file sets, and its likely typos. Raises `BrokenFile` at its first mistake."""
    text = jsonc.decode(path, data)
    written = jsonc.parse_leniently(path, text)
    try:
        values = SettingsFile.model_validate(written).values()
    except ValidationError as invalid:
        error = min(invalid.errors(), key=lambda error: jsonc.line_of(text, *error["loc"]))
        raise jsonc.BrokenFile(path, jsonc.line_of(text, *error["loc"]), _explain(error)) from invalid
    typos = [
        f"{path}:{jsonc.line_of(text, *key)}: {_name(key)} is not a setting, so it is ignored. Did you mean {meant}?"
        for key in _unknown(written)
        if (meant := _nearest(key))
    ]
    return values, typos


def _name(key: tuple[str | int, ...]) -> str:
    # Through JSON, so that no escape code in a key reaches a terminal.
    return "".join(f"[{part}]" if isinstance(part, int) else f".{json.dumps(part)[1:-1]}" for part in key)[1:]


def _explain(error: ErrorDetails) -> str:
    key, value = error["loc"], error["input"]
    if error["type"] in _KINDS:
        rule = _KINDS[error["type"]]
    elif error["type"] == "literal_error":
        rule = error["ctx"]["expected"].replace("'", '"')
    else:
        limits = _FIELDS[tuple(map(str, key))].metadata
        rule = " and ".join(
            f"{words} {getattr(limit, bound)}"
            for limit in limits
            for bound, words in _BOUNDS.items()
            if hasattr(limit, bound)
        )
    meant = next((f" Did you mean {json.dumps(guess)}?" for guess in _guesses(value) if _accepts(key, guess)), "")
    return f"{_name(key)} is {json.dumps(value)[:60]}, but must be {rule}.{meant}"


def _guesses(value: object) -> Iterator[object]:
    if isinstance(value, bool):
        yield {"enabled": value}
    elif isinstance(value, float) and 0 < value < 1:
        yield round(value * 100)
    elif isinstance(value, int | float) and 10 <= value <= 100:
        yield round(value / 100, 4)
    elif isinstance(value, str):
        word = value.strip().lower()
        yield {"true": True, "false": False}.get(word, word)
        if found := re.fullmatch(r"(\d{1,9}(?:\.\d+)?)(k?)%?", word.replace(",", "")):
            number = float(found[1]) * (1000 if found[2] else 1)
            yield int(number) if number.is_integer() else number
            yield from _guesses(number)
        yield [value]


def _accepts(key: tuple[str | int, ...], value: object) -> bool:
    if isinstance(value, dict) and any((*key, inner) not in _FIELDS for inner in value):
        return False
    for part in reversed(key):
        value = [value] if isinstance(part, int) else {part: value}
    try:
        SettingsFile.model_validate(value)
    except ValidationError:
        return False
    return True


def _unknown(section: dict[str, Any], above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    for name, value in section.items():
        key = (*above, name)
        if key not in _FIELDS and not _RETIRED.fullmatch(name):
            yield key
        elif key in _FIELDS and isinstance(value, dict):
            yield from _unknown(value, key)


def _nearest(key: tuple[str, ...]) -> str | None:
    """A setting spelt much like this one: beside it if there is one, else in another section."""
    *section, name = key
    if "." in name and (nested := (*section, *name.split("."))) in _FIELDS:
        return "".join(f'"{part}": {{ ' for part in nested[:-1]) + f'"{nested[-1]}": …' + " }" * (len(nested) - 1)
    beside = [known for known in _FIELDS if list(known[:-1]) == section]
    for candidates in (beside, list(_FIELDS)):
        by_name = {known[-1].lower(): known for known in candidates}
        if close := get_close_matches(name.lower(), by_name, n=1, cutoff=0.8):
            return _name(by_name[close[0]])
    return None
