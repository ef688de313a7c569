"""The scripted agent: what one session's model answers, and what it was asked."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

from foldline.demo.reply import Reply, call
from foldline.demo.request import Request, summary_of

Step = Reply | Callable[[Request], Reply]
# A handler that returns None ignores the request, and the task goes on.
Handler = Callable[[Request], Reply | None]

DONE = "Done."
_MARK = "foldline-summary"
NATIVE_SUMMARY = """\
## Objective
- NATIVE-SUMMARY: read the project's files
## Requirements
- (none)
## Decisions
- (none)
## Work State
### Completed
- Some files were read
### Active
- Reading the rest
### Blocked
- (none)
## Next Move
1. Go on
## Relevant Files
- (none)
## Important Context
- (none)"""


def compress(topic: str, summary: str | None = None) -> Reply:
    return call("compress", summary=summary_of(topic) if summary is None else summary, topic=topic)


def squash(first: str, last: str, topic: str, summary: str | None = None) -> Reply:
    text = summary_of(topic) if summary is None else summary
    return call("squash", **{"from": first, "to": last, "summary": text, "topic": topic})


def marked(text: str) -> str:
    """A summary in the marker that a request for a handoff asks for."""
    return f"<{_MARK}>\n{text}\n</{_MARK}>"


@dataclass
class Script:
    queue: deque[Step] = field(default_factory=deque)  # once it is empty, every answer is DONE
    handlers: dict[str, Handler] = field(default_factory=dict)  # for fold, squash, handoff, title or summary
    topics: deque[str] = field(default_factory=deque)  # of the next summaries; after these they are numbered
    subagents: deque[Self] = field(default_factory=deque)  # for the next child sessions
    log: list[Request] = field(default_factory=list)
    cache: set[int] = field(default_factory=set)
    summaries: int = 0

    def child(self) -> Self:
        return self.subagents.popleft() if self.subagents else type(self)()

    def answer(self, request: Request) -> Reply:
        kind = request.ask.kind if request.ask else request.kind
        if kind != "step" and (reply := self.handlers.get(kind, self.comply)(request)):
            return reply
        step = self.queue.popleft() if self.queue else Reply(DONE)
        return step if isinstance(step, Reply) else step(request)

    def comply(self, request: Request) -> Reply:
        """The default handler."""
        if not (ask := request.ask):
            return Reply(NATIVE_SUMMARY if request.kind == "summary" else "Scripted session")
        self.summaries += 1
        topic = self.topics.popleft() if self.topics else f"{ask.kind} {self.summaries}"
        if ask.kind == "fold":
            return compress(topic)
        if ask.kind == "squash":
            return squash(ask.first or "b0", ask.last or "b1", topic)
        return Reply(marked(summary_of(topic)) if f"<{_MARK}>" in request.ask_text else summary_of(topic))
