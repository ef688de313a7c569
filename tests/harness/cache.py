"""A prompt cache without markers."""

from collections.abc import Sequence

from foldline.demo.cache import measure
from foldline.demo.prompt import Part, Usage
from foldline.demo.request import Request


def by_prefix(request: Request, parts: Sequence[Part], cache: set[int]) -> Usage:
    """Finds the longest start that it has seen."""
    sizes, entries = measure(request, parts)
    cached = next((sizes[end] for end in reversed(range(len(entries))) if entries[end] in cache), 0)
    ends = (request.prompt.preamble, min(request.lasting, len(parts)), -1)
    cache.update(entries if request.model.partial_reuse else (entries[end] for end in ends))
    return Usage(sizes[-1], cached, sizes[-1] - cached)
