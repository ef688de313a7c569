"""A quick estimate of a text's tokens, and clipping to such an estimate.

A tokenizer starts a new token where one kind of character gives way to another: at a word, a number or a capital, and
inside a word at letters that rarely meet. So each pair of neighbouring characters has a cost, by the kinds of the two.
A character outside ASCII adds the cost of its script. The costs were fitted to about 1.15 times the count of
o200k_base, on prose in some thirty languages, code, logs and data. `benchmarks/sizes.py` checks them.
"""

import string
from binascii import unhexlify
from collections.abc import Callable
from functools import cache
from zlib import adler32

Counter = Callable[[str], int]

IMAGE_TOKENS = 1_800
_LONGEST_TOKEN = 64  # characters; even a run of spaces or dashes takes a token this often
_CLIP_CHARS_PER_TOKEN = 6  # more than in any prose, as a clip starts too long and shrinks

# The bytes of UTF-8 in each kind. There can be at most 16 kinds, since each is written as one hex digit.
_KINDS = {
    "vowel": b"aeiou",
    "common": b"bcdfghlmnprstwxy",
    "rare": b"jkqvz",
    "capital": string.ascii_uppercase.encode(),
    "digit": string.digits.encode(),
    "space": b" ",
    "break": b"\n\r\t",
    "dash": b"-=~",
    "dot": b"._*#/",
    "quote": b"\"':,",
    "sign": b"!$%&()+;<>?@[]^`{|}",
    "escape": b"\\",
    "control": bytes([*range(9), 11, 12, *range(14, 32), 127]),
    "letter": bytes(range(0xC0, 0xE2)),  # the first byte of a letter of another alphabet
    "symbol": bytes(range(0xE2, 0x100)),  # the first byte of a symbol, an emoji or an East Asian character
}
_ASCII = bytes(range(0x80))
_LATER_BYTES = bytes(range(0x80, 0xC0))  # of a character outside ASCII

# In twentieths of a token. The row is the kind of one character, and the column that of the next.
_PAIR_UNIT = 20
# fmt: off
_PAIR_COSTS = (
    #vow  com  rar  cap  dig  spa  brk  das  dot  quo  sig  esc  ctl  let  sym
    (  4,   0,   3,  23,  17,   1,  21,  19,  29,  22,  15,  18,  22,   5,   6),  # vowel
    (  0,   3,  21,  25,  23,   0,  30,  23,   8,  16,  13,  17,  22,   0,   6),  # common
    (  0,  36,  15,  29,  22,   1,  20,  17,  10,  18,  17,  18,  22,   5,   6),  # rare
    (  0,   9,  13,   3,  21,   1,  20,  19,  16,  18,  21,  18,  22,   4,   4),  # capital
    ( 18,  25,  23,  24,   7,   8,  18,  19,  19,  18,  18,  19,  22,   6,   0),  # digit
    ( 21,  17,  17,  18,  37,   0,  22,  17,  18,  22,  24,  19,  23,   4,   4),  # space
    ( 17,  16,  20,  24,  17,  18,   1,  26,  14,  18,  32,  18,  23,  12,   4),  # break
    (  7,  19,   9,  18,  18,   0,   5,   0,   8,   6,   9,   7,  22,   6,   6),  # dash
    ( 15,  11,   6,   7,  24,   0,   0,   9,   1,   7,   9,   7,  22,   7,   6),  # dot
    (  9,  11,   9,  15,  22,   3,   3,   6,   7,   6,   8,   7,  22,   7,   6),  # quote
    (  6,  15,   9,  15,  25,   4,   8,  10,   9,   5,   8,   8,  22,   6,   6),  # sign
    (  8,   9,   8,  12,  20,   1,   4,   7,   7,   7,   7,   7,  22,   6,   6),  # escape
    ( 20,  20,  20,  21,  20,   1,  20,  18,  18,  18,  21,  18,  15,   6,   4),  # control
    (  0,   0,   9,  22,  20,   0,  29,  18,  22,  26,  21,  18,  22,   0,   0),  # letter
    (  8,   7,   8,  20,  19,   0,  20,  18,  17,  18,  18,  18,  21,   0,   0),  # symbol
)
# fmt: on

# The first and last code point of a range, and the tokens of each character in it. A later line overrides an earlier.
_SCRIPT_COSTS = (
    (0x0080, 0xFFFF, 2.6),  # what a tokenizer has hardly seen costs nearly a token for each byte
    (0x0080, 0x00BF, 1.14),  # Latin signs
    (0x00C0, 0x024F, 0.92),  # Latin letters with accents
    (0x0250, 0x036F, 1.77),  # phonetic letters and combining accents
    (0x0370, 0x03FF, 0.4),  # Greek
    (0x0400, 0x052F, 1.34),  # Cyrillic; a letter that Russian lacks marks a language that is split more finely
    (0x0410, 0x042F, 0.96),  # Russian capitals
    (0x0430, 0x0451, 0.25),  # Russian small letters
    (0x0530, 0x058F, 0.3),  # Armenian
    (0x0590, 0x05FF, 0.45),  # Hebrew
    (0x0600, 0x06FF, 0.41),  # the letters that Persian and Urdu add to Arabic
    (0x0621, 0x064A, 0.35),  # Arabic letters
    (0x064B, 0x0652, 1.15),  # Arabic vowel marks, which most text leaves out
    (0x0900, 0x097F, 0.36),  # Devanagari
    (0x0980, 0x0DFF, 0.43),  # other Indic scripts
    (0x0A00, 0x0A7F, 0.65),  # Gurmukhi
    (0x0B00, 0x0B7F, 1.25),  # Odia
    (0x0D80, 0x0DFF, 0.67),  # Sinhala
    (0x0E00, 0x0E7F, 0.45),  # Thai
    (0x0E80, 0x0FFF, 1.86),  # Lao and Tibetan
    (0x1000, 0x109F, 0.6),  # Burmese
    (0x10A0, 0x10FF, 0.34),  # Georgian
    (0x1200, 0x139F, 2.15),  # Ethiopic
    (0x1780, 0x17FF, 0.64),  # Khmer
    (0x1E00, 0x1EFF, 0.05),  # Vietnamese, whose short words are already paid for by their pairs
    (0x2000, 0x206F, 0.51),  # dashes and quotes
    (0x2070, 0x2BFF, 1.13),  # arrows, mathematics and other symbols
    (0x2500, 0x259F, 1.64),  # box drawing
    *((ord(line), ord(line), 0.29) for line in "─━═█"),  # these come in runs, which merge
    (0x3000, 0x303F, 0.48),  # East Asian punctuation
    (0x3040, 0x30FF, 0.73),  # kana
    (0x4E00, 0x9FFF, 2.7),  # Chinese characters, apart from the common ones below
    (0xAC00, 0xD7AF, 0.74),  # Hangul
    (0xD800, 0xDFFF, 2.0),  # UTF-16 writes a character past U+FFFF as two of these
    (0xD83C, 0xD83E, 0.4),  # the first of the two, in an emoji
    (0xFE00, 0xFFFF, 1.06),  # full-width forms
)

# Unicode mixes common Chinese characters with rare ones, but each national encoding keeps its common ones together.
_COMMON_HAN_COSTS = (
    ("big5", 0xA440, 0xC67E, 1.65),  # traditional
    ("euc_jp", 0xB0A1, 0xCFD3, 1.65),  # Japanese
    ("gb2312", 0xB0A1, 0xD7F9, 0.82),  # simplified
)

_KIND_DIGITS = bytes.maketrans(
    b"".join(_KINDS.values()), b"".join(b"%x" % index * len(kind) for index, kind in enumerate(_KINDS.values()))
)
_BREAK = b"\n".translate(_KIND_DIGITS)
_COST_OF_PAIR = b"".join(bytes(row).ljust(16, b"\0") for row in _PAIR_COSTS).ljust(256, b"\0")
_SUMMABLE = 65_520 // max(_COST_OF_PAIR)  # this many costs cannot overflow Adler-32's sum


def estimate(text: str) -> int:
    """This runs on every row of a history, so no step of it loops over the characters in Python."""
    raw = text.encode(errors="replace")
    if len(raw) == len(text):
        tokens = _pair_tokens(raw.translate(_KIND_DIGITS))
    else:
        tokens = _pair_tokens(raw.translate(_KIND_DIGITS, _LATER_BYTES))
        tokens += _script_tokens(raw.translate(None, _ASCII).decode())
    return int(tokens + len(text) / _LONGEST_TOKEN) + 1


def _pair_tokens(kinds: bytes) -> float:
    """`kinds` has one hex digit for each character."""
    # Decoding hex packs two digits into a byte, which then stands for that pair. Starting at the first character
    # gives every second pair. Starting at a line break before it gives the others, and makes the first word count.
    length = len(kinds)
    pairs = unhexlify(kinds[: length - length % 2]) + unhexlify((_BREAK + kinds)[: length + length % 2])
    costs = pairs.translate(_COST_OF_PAIR)
    # The low half of an Adler-32 checksum is the sum of the bytes, found ten times faster than by `sum`.
    total = 0
    for start in range(0, len(costs), _SUMMABLE):
        total += adler32(costs[start : start + _SUMMABLE], 0) & 0xFFFF
    return total / _PAIR_UNIT


def _script_tokens(text: str) -> float:
    codes = memoryview(text.encode("utf-16")).cast("H")[1:]  # without the byte order mark
    return sum(map(_cost_of_code().__getitem__, codes))


@cache
def _cost_of_code() -> list[float]:
    costs = [0.0] * 0x10000
    for first, last, cost in _SCRIPT_COSTS:
        costs[first : last + 1] = [cost] * (last + 1 - first)
    for encoding, first, last, cost in _COMMON_HAN_COSTS:
        for code in range(first, last + 1):
            if (char := code.to_bytes(2).decode(encoding, "ignore")) >= "\u4e00":
                costs[ord(char)] = cost
    return costs


def clip(text: str, tokens: int, gap: str) -> str:
    """The start and end of `text` around `gap`, in at most `tokens` unless the gap alone is larger."""
    if estimate(text) <= tokens:
        return text
    half = min(tokens * _CLIP_CHARS_PER_TOKEN, len(text)) // 2
    while half > 0:
        clipped = f"{text[:half]}\n{gap}\n{text[-half:]}"
        size = estimate(clipped)
        if size <= tokens:
            return clipped
        half = int(half * 0.97 * tokens / size)
    return gap
