"""What the demo's agent does and writes: it adds rate limiting to a small web API."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from foldline.demo.project import Project
from foldline.demo.reply import Call, Reply
from foldline.demo.request import Request
from foldline.demo.script import Step, compress, squash

TITLE = "Rate limits for the orders API"
_GOAL = "Limit each API key to **100 requests a minute** without slowing checkout."
_RULES = "- “Never push; I review every commit.”\n- “No new dependencies but `redis`.”"
_READS, _READ_CHARS, _WRITE_CHARS = 18, 7_000, 11_500
_AREAS = ("api", "auth", "billing", "cart", "jobs", "store")
_NOUNS = ("order", "invoice", "customer", "session", "quota", "payment", "refund", "webhook", "bucket", "route")
_VERBS = ("load", "check", "cancel", "price", "retry", "reserve", "expire", "record")
_FUNCTION = '''\
async def {verb}_{noun}(request: Request, {noun}_id: str) -> Response:
    """{Verb} one {noun} on behalf of the caller's API key."""
    {noun} = await request.store.{noun}s.get({noun}_id)
    if {noun} is None or {noun}.owner != request.key.owner:
        raise NotFound(f"no such {noun}: {{{noun}_id}}")
    async with request.store.transaction() as change:
        await change.{verb}({noun}, {other}=request.{other})
    return Response.json({noun}.public())
'''


@dataclass(frozen=True)
class Chapter:
    topic: str
    prompt: str
    module: str
    decided: str
    done: str


CHAPTERS = (
    Chapter(
        "Map the request path",
        "Add rate limiting: 100 requests a minute for each API key. Never push; I review every commit. "
        "No new dependencies but redis. Start by mapping the request path.",
        "context",
        "Limit in middleware, after `authenticate`, so that the key is known.",
        "Traced all 31 routes. Only `/health` and the webhooks skip auth.",
    ),
    Chapter(
        "Token bucket core",
        "Good. Write the limiter itself.",
        "bucket",
        "A token bucket with a burst of 20. A fixed window let 2× through at its edge.",
        "`Bucket.take()` refills from a monotonic clock. 14 tests pass.",
    ),
    Chapter(
        "Share buckets through Redis",
        "We run six workers, so the buckets have to be shared.",
        "redis_store",
        "One Lua script for refill and take. If Redis is down, **fail open**.",
        "Six workers admit exactly 100 of 600 parallel requests.",
    ),
    Chapter(
        "429s and Retry-After",
        "Now wire it in, with proper headers.",
        "middleware",
        "Answer `429` with `Retry-After` in whole seconds, rounded up.",
        "Every response carries `RateLimit-Remaining`. 52 tests pass.",
    ),
    Chapter(
        "Fix the flaky refill test",
        "test_refill fails about one run in ten. Find out why.",
        "clock",
        "Take the time from Redis, not from each worker.",
        "`AssertionError: 19 != 20` came from clock skew. 500 runs pass.",
    ),
    Chapter(
        "Quotas for each plan",
        "Enterprise keys should get 1,000 a minute.",
        "plans",
        "Quotas live on the plan, cached for 60 s. Overrides by key were only proposed.",
        "Migration `0042_plan_quota` is written, and not yet applied.",
    ),
    Chapter(
        "Metrics and alerts",
        "How will we know when someone is being limited?",
        "metrics",
        "Label by plan, never by key: there are 40,000 keys.",
        "Added `ratelimit_denied_total`, and an alert at 5% for 10 minutes.",
    ),
    Chapter(
        "Load test and rollout",
        "Load-test it, then write the rollout plan.",
        "rollout",
        "A week in shadow mode, which logs and does not refuse.",
        "At 2,000 requests a second, checkout's p99 rises by 0.8 ms.",
    ),
)


class Story:
    """Keeps track of what has been done, so that a summary fits whenever it is asked for."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._random = random.Random(0)
        self._unfolded: list[Chapter] = []  # one for each step
        self._blocks: list[list[Chapter]] = []

    def steps(self, chapter: Chapter, pace: float) -> Iterator[Step]:
        for number in range(_READS):
            name = f"orders/{self._random.choice(_AREAS)}/{self._random.choice(_NOUNS)}s.py"
            self._project.write(name, self._code(round(_READ_CHARS * self._random.uniform(0.4, 1.6))))
            said = f"Checking how {name} handles a request." if number % 3 == 0 else ""
            yield partial(self._take, chapter, Reply(said, (Call("read", {"path": name}),), delay=pace))
            if number % 3 == 2:
                name = f"tests/test_{chapter.module}.py" if number % 2 else f"orders/limits/{chapter.module}.py"
                write = Call("write", {"path": name, "content": self._code(_WRITE_CHARS)})
                yield partial(self._take, chapter, Reply(f"Updating {name}.", (write,), delay=pace))
        yield partial(self._take, chapter, Reply(f"{chapter.done} {chapter.decided}", delay=pace))

    def _take(self, chapter: Chapter, reply: Reply, _: Request) -> Reply:
        self._unfolded.append(chapter)
        return reply

    def _code(self, chars: int) -> str:
        code = "from orders.http import NotFound, Request, Response\n"
        while len(code) < chars:
            verb, (noun, other) = self._random.choice(_VERBS), self._random.sample(_NOUNS, 2)
            code += "\n\n" + _FUNCTION.format(verb=verb, Verb=verb.capitalize(), noun=noun, other=other)
        return code

    def fold(self, _: Request) -> Reply:
        steps, self._unfolded = self._unfolded or [CHAPTERS[-1]], []
        told = {chapter for block in self._blocks for chapter in block}
        untold = [chapter for chapter in dict.fromkeys(steps) if chapter not in told]
        # The newest chapter has only begun, unless it is all that there is.
        chapters = (untold[:-1] if steps.count(steps[-1]) < _READS else untold) or steps[-1:]
        self._blocks.append(chapters)
        return compress(chapters[-1].topic + (", continued" if chapters[-1] in told else ""), _summary(chapters))

    def squash(self, request: Request) -> Reply:
        ask = request.ask
        first, last = (ask.first, ask.last) if ask and ask.first and ask.last else ("b0", "b1")
        merged = slice(int(first[1:]), int(last[1:]) + 1)
        chapters = list(dict.fromkeys(chapter for block in self._blocks[merged] for chapter in block)) or [CHAPTERS[0]]
        self._blocks[merged] = [chapters]
        topic = " → ".join(dict.fromkeys((chapters[0].topic, chapters[-1].topic)))
        return squash(first, last, topic, _summary(chapters))


def _summary(chapters: Sequence[Chapter]) -> str:
    later = CHAPTERS[CHAPTERS.index(chapters[-1]) + 1 :]
    sections = {
        "Goal": _GOAL,
        "Decisions": "\n".join(f"- {chapter.decided}" for chapter in chapters),
        "Work done": "\n".join(f"- `limits/{chapter.module}.py`: {chapter.done}" for chapter in chapters),
        "Standing rules": _RULES,
        "State": f"In progress. Next: {later[0].topic}." if later else "Finished, and waiting for the user's review.",
    }
    return "\n\n".join(f"## {heading}\n{text}" for heading, text in sections.items())
