"""Foldline's handoff against OpenCode's own compaction, through the real OpenCode, on a real llama-server.

The agent's work is scripted, so that both sides reach the threshold with the same history. The server still prefills
every request, and the summaries are the model's own.
"""

import argparse
import json
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from http.client import HTTPException
from itertools import chain, count, islice
from statistics import median
from urllib.request import Request as HttpRequest
from urllib.request import urlopen

import psutil

from benchmarks import llama
from benchmarks.report import Figure, number, report, table
from benchmarks.rig import PATIENCE, exit_with
from foldline.core.errors import FoldlineError
from foldline.demo.catalog import Model
from foldline.demo.prompt import Usage
from foldline.demo.reply import Call, Reply, call
from foldline.demo.script import DONE
from tests.harness.opencode import throwaway
from tests.harness.project import Project
from tests.harness.request import Request

THRESHOLD = 68  # percent of the window, on both sides
SUMMARY_TOKENS = 1_200  # on both sides, or an eighth of a small window
NATIVE_TAIL = 15_000 / 131_072  # what OpenCode keeps verbatim, as a share of a usual local window
SIDES = ("Foldline", "native")
FACTS = {
    "task": "rounding",
    "files": "billing/invoice.py",
    "tests": "test_invoice",
    "failures": "InvalidOperation",
    "next step": "quantize",
}
TASK = "Fix the rounding of invoice totals. Keep the public API as it is."
# What the agent reads first, and what it says of it.
FINDINGS = (
    ("billing/invoice.py", "def total(lines):\n    return round(sum(lines), 2)", "The bug is in billing/invoice.py."),
    (
        "test.log",
        "$ pytest tests/test_invoice.py\nFAILED test_total - decimal.InvalidOperation\n1 failed, 11 passed",
        "pytest tests/test_invoice.py fails with decimal.InvalidOperation. The next step is to use quantize in total.",
    ),
)


@dataclass(frozen=True)
class Exchange:
    """One request to the server. Times are those of `time.perf_counter`."""

    began: float
    first_token: float
    cached: int
    prefilled: int
    generated: int
    reply: Reply
    sent: str

    @property
    def wait(self) -> float:
        return self.first_token - self.began


@dataclass
class Run:
    side: str
    url: str
    model: str
    seed: int
    summaries: list[Exchange] = field(default_factory=list)
    resumed: Exchange | None = None  # the first request for work after them
    cut: bool = False
    failure: str = ""  # of the server
    errors: list[str] = field(default_factory=list)

    def guarded(self, answer: Callable[[Request], Reply]) -> Callable[[Request], Reply]:
        """Ends the turn if the server fails, since OpenCode would only try again."""

        def attempt(request: Request) -> Reply:
            try:
                return answer(request)
            except (OSError, HTTPException, KeyError, ValueError) as error:
                self.failure = f"{type(error).__name__}: {error}"
                return Reply(DONE)

        return attempt

    def forward(self, request: Request, **options: object) -> Exchange:
        body = {**request.body, "model": self.model, "seed": self.seed, "stream": False, **options}
        body.pop("stream_options", None)
        headers, began = {"content-type": "application/json"}, time.perf_counter()
        post = HttpRequest(f"{self.url}/v1/chat/completions", json.dumps(body).encode(), headers)
        with urlopen(post, timeout=PATIENCE) as response:
            answer = json.load(response)
        timings, [choice] = answer["timings"], answer["choices"]
        cached, prefilled = timings["cache_n"], timings["prompt_n"]
        request.usage = Usage(cached + prefilled, cached, prefilled)  # OpenCode gets the server's own counts
        calls = tuple(Call(asked["function"]["name"]) for asked in choice["message"].get("tool_calls") or ())
        reply = Reply(choice["message"]["content"] or "", calls, cut_off=choice["finish_reason"] == "length")
        first_token = time.perf_counter() - timings["predicted_ms"] / 1000
        return Exchange(began, first_token, cached, prefilled, timings["predicted_n"], reply, request.text)

    def summarize(self, request: Request) -> Reply:
        self.summaries.append(self.forward(request))
        return self.summaries[-1].reply

    def work(self, request: Request, reply: Reply) -> Reply:
        exchange = self.forward(request, max_tokens=1, max_completion_tokens=1)
        if not self.summaries:
            return reply
        self.resumed = self.resumed or exchange
        return Reply(DONE)

    @property
    def hit_rate(self) -> float:
        first = self.summaries[0]
        return 100 * first.cached / (first.cached + first.prefilled)

    @property
    def pause(self) -> float | None:
        """Seconds from the request for a summary to the first token of work on the shorter history."""
        return self.resumed.first_token - self.summaries[0].began if self.resumed and self.cut else None


def task_steps(project: Project, window: int) -> Iterator[Reply]:
    """Turns of five steps. The facts come first, and then only files that have nothing to do with them."""
    for name, content, finding in FINDINGS:
        project.write(name, content)
        yield call("read", path=name)
        yield Reply(finding)
    while True:
        yield from (*project.steps(4, output_chars=window // 20), Reply(DONE))


def play(run: Run, window: int) -> Run:
    managed = run.side == "Foldline"
    # No run may find another's prompt in the server's cache.
    agent = {"system": f"Run {secrets.token_hex(4)}. You are a coding agent. Read files, and answer briefly."}
    allowed = [
        {"action": action, "resource": "*", "effect": effect} for action, effect in (("*", "deny"), ("read", "allow"))
    ]
    native = {"auto": True, "buffer": window * (100 - THRESHOLD) // 100, "keep": {"tokens": int(window * NATIVE_TAIL)}}
    config = {"agents": {"build": agent}, "permissions": allowed, **({} if managed else {"compaction": native})}
    model = Model("local/model", context=window, output=min(SUMMARY_TOKENS, window // 8), prices=None, real_limit=10**9)
    with throwaway(models=[model], bridge=managed, config=config) as opencode:
        opencode.timeout = PATIENCE
        opencode.configure(
            {"localModels": {"models": [model.name], "threshold": THRESHOLD, "summaryMaxTokens": model.output}}
        )
        session, steps = opencode.session(), task_steps(opencode.project, window)

        answer = run.guarded(lambda request: run.work(request, next(steps)))
        session.on(handoff=run.guarded(run.summarize), summary=run.guarded(run.summarize))
        for prompt in islice(chain([TASK], (f"Go on with part {part}." for part in count(2))), 100):
            session.script.queue.clear()
            session.queue(*[answer] * 10).prompt(prompt)
            if run.failure:
                raise FoldlineError(f"{run.url} did not answer as a llama-server does ({run.failure}).")
            if run.summaries or session.errors:
                break
        run.errors = session.errors
        run.cut = any(message["status"] == "completed" for message in session.messages("compaction"))
    if not run.summaries:
        raise FoldlineError(f"No summary was asked for on the {run.side} side. {' '.join(run.errors)}")
    return run


def kept(text: str) -> list[str]:
    return [fact for fact, words in FACTS.items() if words.lower() in text.lower()]


def row(run: Run) -> tuple[str, ...]:
    first, last, resumed = run.summaries[0], run.summaries[-1], run.resumed if run.cut else None
    return (
        f"{run.side} {run.seed}",
        f"{first.cached:,} / {first.prefilled:,}",
        f"{number(first.wait)} s",
        " + ".join(f"{summary.generated:,}" for summary in run.summaries),
        f"{resumed.cached:,} / {resumed.prefilled:,}" if resumed else "",
        f"{number(run.pause)} s" if run.pause else f"no cut: {' '.join(run.errors) or 'work went on uncut'}",
        (", ".join(kept(last.reply.text)) or "none") if run.cut else "",
    )


def figures(runs: Sequence[Run]) -> Iterator[Figure]:
    for side in SIDES:
        own = [run for run in runs if run.side == side]
        cuts, target = [run for run in own if run.pause], 90 if side == "Foldline" else None
        rate = min(run.hit_rate for run in own)
        yield Figure(f"{side}: summary request served from cache", rate, "%", at_least=target, detail="the worst run")
        yield Figure(f"{side}: time to the summary's first token", median(run.summaries[0].wait for run in own), " s")
        yield Figure(f"{side}: runs that resumed from a summary", len(cuts), detail=f"of {len(own)}")
        if cuts:
            yield Figure(f"{side}: time until work resumes", median(run.pause or 0 for run in cuts), " s")
            facts = sum(len(kept(run.summaries[-1].reply.text)) for run in cuts)
            yield Figure(f"{side}: facts kept", facts, detail=f"of {len(FACTS) * len(cuts)}, by string match")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", help=f"your own llama-server; default: one on loopback, with {llama.MODEL}")
    parser.add_argument("--model", default="default", help="the model's name on that server")
    parser.add_argument("--window", type=int, default=5_120, help="in tokens; at most the server's (%(default)s)")
    parser.add_argument("--runs", type=int, default=3, help="of each side (%(default)s)")
    parser.add_argument("--threads", type=int, default=psutil.cpu_count(), help="of the default server")
    parser.add_argument("--show", action="store_true", help="also print the summaries")
    args = parser.parse_args()
    runs: list[Run] = []

    def rows(url: str) -> Iterator[tuple[str, ...]]:
        for seed in range(1, args.runs + 1):
            for side in SIDES:
                runs.append(play(Run(side, url, args.model, seed), args.window))
                yield row(runs[-1])

    with nullcontext(args.url) if args.url else llama.serve(args.window, args.threads) as url:
        header = ["Run", "Summary request: cached / prefilled", "First token", "Tokens written"]
        header += ["Next request: cached / prefilled", "Work resumes after", "Facts in the summary"]
        table("Local models: each run", header, rows(url.rstrip("/").removesuffix("/v1")))
    if args.show:
        texts = ((f"{run.side} {run.seed}", summary.reply.text) for run in runs for summary in run.summaries)
        table("Local models: the summaries", ("Run", "Text"), texts)
    return 0 if report("Local models", figures(runs)) else 1


if __name__ == "__main__":
    exit_with(main)
