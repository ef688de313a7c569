"""A real tokenizer, to split the context into its parts. Nothing depends on having it."""

import os
from pathlib import Path

import platformdirs

from foldline.core.store.passages import Counter

_CACHED_AS = "fb374d419588a4632f3f557e76b4b70aebbca790"  # tiktoken names it by the hash of its address
_SLICE = 10_000  # tiktoken panics on a very long run of spaces


def load_counter() -> Counter | None:
    """Slow. It downloads the vocabulary on first use, unless FOLDLINE_OFFLINE is set. None without it."""
    cache = os.environ.setdefault("TIKTOKEN_CACHE_DIR", str(platformdirs.user_cache_path("foldline") / "tiktoken"))
    if os.environ.get("FOLDLINE_OFFLINE") and not Path(cache, _CACHED_AS).exists():
        return None
    import tiktoken

    try:
        encode = tiktoken.get_encoding("o200k_base").encode_ordinary
    except (OSError, ValueError):
        return None
    return lambda text: sum(len(encode(text[start : start + _SLICE])) for start in range(0, len(text), _SLICE))
