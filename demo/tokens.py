"""The scripted model's tokenizer. It shares nothing with Foldline's estimate, so that it can judge it."""

import math
import re
from functools import lru_cache

CHARS_PER_TOKEN = 4
IMAGE_TOKENS = 1500
_HEX_CHARS_PER_TOKEN = 1.75
_BASE64_CHARS_PER_TOKEN = 1.45
_EXTRA_BYTES_PER_TOKEN = 2.5  # with its first byte, a CJK character comes to about one token
_RUN = re.compile(r"[A-Za-z0-9+/]{32,}")
_HEX = re.compile(r"[0-9a-fA-F]+")


@lru_cache(maxsize=65_536)  # each request repeats nearly all of the one before
def count(text: str) -> int:
    tokens = len(text) / CHARS_PER_TOKEN
    tokens += (len(text.encode(errors="replace")) - len(text)) / _EXTRA_BYTES_PER_TOKEN
    for run in _RUN.findall(text):
        if not run.isalpha():
            density = _HEX_CHARS_PER_TOKEN if _HEX.fullmatch(run) else _BASE64_CHARS_PER_TOKEN
            tokens += len(run) / density - len(run) / CHARS_PER_TOKEN
    return math.ceil(tokens)
