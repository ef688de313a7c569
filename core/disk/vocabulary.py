"""A real tokenizer, for where the estimate is not near enough. Nothing depends on having it."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import platformdirs

from foldline.core.policy.tokens import Counter

_CACHED_AS = "fb374d419588a4632f3f557e76b4b70aebbca790"  # tiktoken names it by the hash of its address
_SLICE = 10_000  # tiktoken panics on a very long run of spaces
_COUNT_SECONDS = 10


def _is_downloaded() -> bool:
    cache = os.environ.setdefault("TIKTOKEN_CACHE_DIR", str(platformdirs.user_cache_path("foldline") / "tiktoken"))
    return Path(cache, _CACHED_AS).exists()


def count_once(text: str) -> int | None:
    """In a process of its own, since the vocabulary would treble the caller's memory for good. It never downloads."""
    if _is_downloaded():
        command = [sys.executable, "-E", "-P", "-m", __name__]
        with suppress(OSError, ValueError, subprocess.SubprocessError):
            return int(subprocess.check_output(command, input=json.dumps(text), text=True, timeout=_COUNT_SECONDS))
    return None


def load_counter() -> Counter | None:
    """Slow. It downloads the vocabulary on first use, unless FOLDLINE_OFFLINE is set. None without it."""
    if not _is_downloaded() and os.environ.get("FOLDLINE_OFFLINE"):
        return None
    import tiktoken

    try:
        encode = tiktoken.get_encoding("o200k_base").encode_ordinary
    except (OSError, ValueError):
        return None
    return lambda text: sum(len(encode(text[start : start + _SLICE])) for start in range(0, len(text), _SLICE))


if __name__ == "__main__" and (counter := load_counter()):
    print(counter(json.load(sys.stdin)))
