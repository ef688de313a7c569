"""A line for each request of a run, for whoever looks into a fault."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from benchmarks.conformance.harms import Turn
from tests.harness.request import Request


def trace(turns: Sequence[Turn]) -> Iterator[str]:
    for script in {id(turn.script): turn.script for turn in turns}.values():
        starts = {turn.start: turn.name for turn in turns if turn.script is script}
        for at, request in enumerate(script.log):
            if at in starts:
                yield f"{starts[at]}:"
            yield f"{at + 1:>4} {_line(request)}"


def _line(request: Request) -> str:
    # One letter for each message: system, user, assistant or tool.
    roles = "".join(message.role[0] for message in request.messages)
    roles = roles if len(roles) <= 48 else f"{roles[:16]}…{roles[-31:]}"
    if reply := request.reply:
        result = " ".join(name for name, _ in groupby(call.name for call in reply.calls)) or repr(reply.text[:40])
    else:
        result = f"REFUSED {(request.refused or '')[:100]}"
    kind = request.ask.kind if request.ask else request.kind
    return f"{kind:<7} {request.tokens:>7,} {roles} {request.last_text[:40]!r} -> {result}"
