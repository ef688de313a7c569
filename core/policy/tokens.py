"""A quick token estimate that errs on the high side, and clipping to such an estimate."""

import string

CHARS_PER_TOKEN = 3.4
IMAGE_TOKENS = 1_800


def _classes(**members: str) -> bytes:
    """A translation table that maps each ASCII member to its class's letter, and all else to a space."""
    letters = {ord(member): ord(letter) for letter, chars in members.items() for member in chars}
    return bytes(letters.get(byte, ord(" ")) for byte in range(256))


_CASE = _classes(a=string.ascii_lowercase, A=string.ascii_uppercase)
_DIGIT = _classes(d=string.digits)


def estimate(text: str) -> int:
    raw = text.encode(errors="replace")
    # Tokenizers split where case flips and where digits start, which is what makes hex and base64 so costly.
    splits = raw.translate(_CASE).count(b"aA") + raw.translate(_DIGIT).count(b" d")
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
