"""A real tokenizer, to split the context into its parts. Nothing depends on having it."""

import os

import platformdirs

from foldline.core.store.passages import Counter

SWITCH = "FOLDLINE_TIKTOKEN"
_SLICE = 10_000  # tiktoken panics on a very long run of spaces


def load_counter() -> Counter | None:
    """Slow, and downloads the vocabulary on first use. None where that fails, or FOLDLINE_TIKTOKEN is 0."""
    if os.environ.get(SWITCH) == "0":
        return None
    import tiktoken

    os.environ.setdefault("TIKTOKEN_CACHE_DIR", str(platformdirs.user_cache_path("foldline") / "tiktoken"))
    try:
        encode = tiktoken.get_encoding("o200k_base").encode_ordinary
    except (OSError, ValueError):
        return None
    return lambda text: sum(len(encode(text[start : start + _SLICE])) for start in range(0, len(text), _SLICE))
