"""The two kinds of prompt cache. Each sizes a request, and refuses one that is too large before it stores any of it."""

from collections.abc import Sequence

from foldline.demo.prompt import Overflow, Part, Usage, digests, totals
from foldline.demo.request import Request

LOOK_BACK = 20


def by_prefix(request: Request, parts: Sequence[Part], cache: set[int]) -> Usage:
    """Finds the longest start that it has seen."""
    sizes, entries = _measure(request, parts)
    cached = next((sizes[end] for end in reversed(range(len(entries))) if entries[end] in cache), 0)
    ends = (request.prompt.preamble, min(request.lasting, len(parts)), -1)
    cache.update(entries if request.model.partial_reuse else (entries[end] for end in ends))
    return Usage(sizes[-1], cached, sizes[-1] - cached)


def by_markers(request: Request, parts: Sequence[Part], cache: set[int]) -> Usage:
    """Stores the start up to each marker, and finds one only a little way before a marker."""
    sizes, entries = _measure(request, parts)
    markers = [end for end, part in enumerate(parts, 1) if part.marked]
    reachable = (end for marker in markers for end in range(marker, max(marker - LOOK_BACK, 0), -1))
    cached = max((sizes[end] for end in reachable if entries[end] in cache), default=0)
    cache.update(entries[marker] for marker in markers)
    return Usage(sizes[-1], cached, sizes[max(markers, default=0)] - cached)


def _measure(request: Request, parts: Sequence[Part]) -> tuple[list[int], list[int]]:
    sizes = totals(parts)
    if sizes[-1] > request.limit and not request.faults.truncates_at:
        raise Overflow(sizes[-1])
    return sizes, [hash((request.model.name, digest)) for digest in digests(parts)]
