"""What a provider charges for things that are not plain text: images, documents, recordings and encrypted content."""

import logging
import re
from base64 import b64decode
from contextlib import suppress
from io import BytesIO
from typing import Any

from foldline.core.policy.tokens import IMAGE_TOKENS, estimate

PAGE_TOKENS = 2_400  # a provider gives the model both the text of a page and a picture of it
_RECORDING_BYTES_PER_TOKEN = 400  # sound and video are billed by the second; this assumes a usual bit rate
_PAGE_OBJECT = re.compile(rb"/Type\s*/Page\b")
_PAGE_TOTAL = re.compile(rb"/Linearized\b[^>]{0,200}/N\s+(\d{1,6})")
_REMEMBERED_PDFS = 1_000
_pages: dict[int, int] = {}  # by the hash of a PDF, so that the file itself is not kept in memory

# Where each wire keeps reasoning that only the provider can read.
_ENCRYPTED_KEYS = frozenset({"reasoningEncryptedContent", "signature", "redactedData", "thoughtSignature", "data"})
_ENCRYPTED_FRAME = 800  # characters that hold keys and checksums, and no reasoning
_ENCRYPTED_CHARS_PER_TOKEN = 5  # a token is about four bytes, which base64 makes a third longer


def file_tokens(mime: str, source: str) -> int:
    """`source` is base64, a data URI, or the address of a file that is kept elsewhere."""
    mime = mime.lower()
    if mime.startswith("image/"):
        return IMAGE_TOKENS  # providers scale a large image down
    if mime == "application/pdf":
        return PAGE_TOKENS * _remembered_pages(source)
    if mime.startswith("text/"):
        return estimate(decoded(source).decode(errors="replace"))
    return IMAGE_TOKENS + len(source) * 3 // 4 // _RECORDING_BYTES_PER_TOKEN


def decoded(source: str) -> bytes:
    """Empty if the file is kept elsewhere, or is not base64."""
    if source.startswith("data:"):
        source = source.partition(",")[2]
    elif ":" in source[:16]:
        return b""
    try:
        return b64decode(source + "==")  # the padding may be missing
    except ValueError:
        return b""


def encrypted_tokens(ciphertext: str) -> int:
    """A provider decrypts it and counts the text inside, which is far less than the base64 would be."""
    return max(len(ciphertext) - _ENCRYPTED_FRAME, 0) // _ENCRYPTED_CHARS_PER_TOKEN


def reasoning_tokens(metadata: Any, key: str = "") -> int:
    """The encrypted reasoning anywhere in what a provider has attached to a part of its response."""
    if isinstance(metadata, dict):
        return sum(reasoning_tokens(value, name) for name, value in metadata.items() if name != "result")
    if isinstance(metadata, list):
        return sum(reasoning_tokens(value) for value in metadata)
    return encrypted_tokens(metadata) if isinstance(metadata, str) and key in _ENCRYPTED_KEYS else 0


def _remembered_pages(source: str) -> int:
    key = hash(source)
    if (pages := _pages.get(key)) is None:
        if len(_pages) >= _REMEMBERED_PDFS:
            _pages.clear()
        pages = _pages[key] = _count_pages(decoded(source))
    return pages


def _count_pages(pdf: bytes) -> int:
    """A file that gives no sign of its length counts as one page, so that nothing is removed on a guess."""
    from pypdf import PdfReader  # slow to import, and most sessions have no PDF

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # or it prints each flaw that it works around
    with suppress(Exception):  # a damaged file can raise an error of any type
        if pages := len(PdfReader(BytesIO(pdf)).pages):
            return pages
    # The file is damaged or locked, but its pages or their number may still be in plain sight.
    total = _PAGE_TOTAL.search(pdf, 0, 2_048)
    return max(len(_PAGE_OBJECT.findall(pdf)), int(total[1]) if total else 1, 1)
