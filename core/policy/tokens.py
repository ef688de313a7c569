"""A quick token estimate that errs on the high side, and clipping to such an estimate."""

import string

CHARS_PER_TOKEN = 3.4
IMAGE_TOKENS = 1_800


def _flags(char: str) -> int:
    """Two pairs of bits. In each, the low one is the kind of character before a split, and the high one that after."""
    case = 0b01 if char in string.ascii_lowercase else 0b10 if char in string.ascii_uppercase else 0
    return case | (0b10 if char in string.digits else 0b01) << 4


_FLAGS = bytes(_flags(chr(byte)) for byte in range(256))


def estimate(text: str) -> int:
    raw = text.encode(errors="replace")
    # Tokenizers split where case flips and where digits start, which is what makes hex and base64 so costly.
    # One shift lays each byte's low bits on the next one's high bits: three times faster than searching for pairs.
    flags = int.from_bytes(raw.translate(_FLAGS), "little")
    splits = (flags & flags << 9).bit_count()
    beyond_ascii = len(raw) - len(text)
    return int(len(text) / CHARS_PER_TOKEN + 1.5 * splits + 0.6 * beyond_ascii) + 1


def clip(text: str, tokens: int, gap: str) -> str:
    """The start and end of `text` around `gap`, in at most `tokens` unless the gap alone is larger."""
    if estimate(text) <= tokens:
        return text
    half = min(int(tokens * CHARS_PER_TOKEN), len(text)) // 2
    while half:
        clipped = f"{text[:half]}\n{gap}\n{text[-half:]}"
        size = estimate(clipped)
        if size <= tokens:
            return clipped
        half = int(half * 0.97 * tokens / size)
    return gap
