"""The scripted model's tokenizer. It shares nothing with Foldline's estimate, so that it can judge it."""

import base64
import math
import re
from functools import lru_cache

CHARS_PER_TOKEN = 4
IMAGE_TOKENS = 1500
PAGE_TOKENS = 2000
_HEX_CHARS_PER_TOKEN = 1.75
_BASE64_CHARS_PER_TOKEN = 1.45
_EXTRA_BYTES_PER_TOKEN = 2.5  # with its first byte, a CJK character comes to about one token
_RUN = re.compile(r"[A-Za-z0-9+/]{32,}")
_HEX = re.compile(r"[0-9a-fA-F]+")
_PDF = re.compile(r'JVBERi0(?<=[",]JVBERi0)[A-Za-z0-9+/=]*')  # "%PDF-" in base64, at the start of the data
_PAGE = re.compile(rb"/Type\s*/Page\b")


@lru_cache(maxsize=65_536)  # each request repeats nearly all of the one before
def count(text: str) -> int:
    tokens = len(text) / CHARS_PER_TOKEN
    tokens += (len(text.encode(errors="replace")) - len(text)) / _EXTRA_BYTES_PER_TOKEN
    for run in _RUN.findall(text):
        if not run.isalpha():
            density = _HEX_CHARS_PER_TOKEN if _HEX.fullmatch(run) else _BASE64_CHARS_PER_TOKEN
            tokens += len(run) / density - len(run) / CHARS_PER_TOKEN
    return math.ceil(tokens)


def pages(attachment: str) -> int:
    """How many pages an attachment has, given as its JSON on any wire. It is 0 for all but a PDF."""
    found = _PDF.search(attachment)
    return max(len(_PAGE.findall(base64.b64decode(found[0]))), 1) if found else 0


def count_attachment(attachment: str) -> int:
    return pages(attachment) * PAGE_TOKENS or IMAGE_TOKENS
