"""A prompt cache with markers. It sizes a request, and refuses one that is too large before it stores any of it."""

from collections.abc import Sequence

from foldline.demo.prompt import Overflow, Part, Usage, digests, totals
from foldline.demo.request import Request

LOOK_BACK = 20


def by_markers(request: Request, parts: Sequence[Part], cache: set[int]) -> Usage:
    """Stores the start up to each marker, and finds one only a little way before a marker."""
    sizes, entries = measure(request, parts)
    markers = [end for end, part in enumerate(parts, 1) if part.marked]
    reachable = (end for marker in markers for end in range(marker, max(marker - LOOK_BACK, 0), -1))
    cached = max((sizes[end] for end in reachable if entries[end] in cache), default=0)
    cache.update(entries[marker] for marker in markers)
    return Usage(sizes[-1], cached, sizes[max(markers, default=0)] - cached)


def measure(request: Request, parts: Sequence[Part]) -> tuple[list[int], list[int]]:
    sizes = totals(parts)
    if not request.fits(sizes[-1]):
        raise Overflow(sizes[-1])
    return sizes, [hash((request.model.name, digest)) for digest in digests(parts)]
