"""The user's patterns for files whose outputs are never pruned."""

import re
from contextlib import suppress
from functools import lru_cache

_BRACKETS = re.compile(r"\[.[^]]*\]")


@lru_cache(maxsize=4_096)
def protects(patterns: tuple[str, ...], path: str) -> bool:
    path = path.replace("\\", "/").lstrip("/")
    return any(regex.search(path) for pattern in patterns for regex in _regexes(pattern))


@lru_cache(maxsize=256)
def _regexes(pattern: str) -> list[re.Pattern[str]]:
    """As in .gitignore, but a pattern may start at any folder, and a wildcard may span folders."""
    from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern  # slow to load, and most users have none

    glob = pattern.replace("\\", "/").removeprefix("./").strip("/")
    as_sets = _BRACKETS.sub(lambda found: found[0].replace("/", "\0"), glob)  # pathspec would split `[!/]` in two
    as_they_stand = glob.replace("[", "\\[")  # as in `app/[id]/page.tsx`
    regexes = []
    for spelling in {as_sets, as_sets.replace("**/", ""), as_they_stand} - {""}:
        with suppress(re.error):  # such as `[z-a]`, which nothing matches
            if regex := GitIgnoreBasicPattern.pattern_to_regex(f"**/{spelling}")[0]:
                regexes.append(re.compile(regex.replace("[^/]", ".").replace("\0", "/")))
    return regexes
