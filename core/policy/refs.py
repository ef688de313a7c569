"""Refs: the names of things in a session. Only this module knows how they are spelt.

A ref holds for as long as the session lives, through forks and exports, because it counts rows: `u3` is the user's
third message, `s12` the twelfth response, `s12.2` its second output and `n4` the fourth message of any other kind.
`b0` is the oldest block, and `b0.1` the first block that a squash merged into it.
"""

import re
from enum import StrEnum
from typing import NamedTuple

FRAME = "frame"  # the message that tells the model where the blocks end
_COPY = "+"
_REF = re.compile(r"([sunb])([0-9]{1,9})(?:\.([0-9]{1,4}))?")
_TYPED_BLOCK = re.compile(r"\[?b?([0-9]{1,6})\]?")


class RefKind(StrEnum):
    STEP = "s"
    PROMPT = "u"
    NOTE = "n"
    BLOCK = "b"


_BY_LETTER = {kind.value: kind for kind in RefKind}


class Ref(NamedTuple):
    kind: RefKind
    number: int
    part: int | None  # an output of a step, or a block that was merged


def parse(text: str) -> Ref | None:
    found = _REF.fullmatch(text)
    return Ref(_BY_LETTER[found[1]], int(found[2]), None if found[3] is None else int(found[3])) if found else None


def kind_of(ref: str) -> RefKind | None:
    """None for a copy and for the frame."""
    return _BY_LETTER.get(ref[:1])


def name(kind: RefKind, number: int) -> str:
    return f"{kind}{number}"


def label(index: int) -> str:
    return name(RefKind.BLOCK, index)


def part_of(ref: str, number: int) -> str:
    return f"{ref}.{number}"


def whole(ref: str) -> str:
    """The step of an output. Any other ref is its own whole."""
    return ref.partition(".")[0]


def block_index(typed: str) -> int | None:
    """People and models write a block as `b2`, `[b2]` or `2`."""
    found = _TYPED_BLOCK.fullmatch(typed.strip().lower())
    return int(found[1]) if found else None


def copy_ref(ref: str) -> str:
    """The ref of a message that repeats `ref`."""
    return _COPY + ref


def is_copy(ref: str) -> bool:
    return ref.startswith(_COPY)


def source(ref: str) -> str:
    """What a copy repeats. Any other ref is its own source."""
    return ref.lstrip(_COPY)
