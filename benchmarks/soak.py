"""Plays one long session through the real OpenCode, with a fault in every turn."""

import argparse
import random
import re
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from statistics import median

import psutil

from benchmarks.report import Figure, number, report
from benchmarks.rig import FLAT, OUTPUT_CHARS, engine_megabytes, exit_with, recall, seen
from foldline.demo.loopback import Incoming, Response
from foldline.demo.project import MARKER
from foldline.demo.reply import Reply, call
from foldline.demo.script import compress, marked
from tests.harness.opencode import OpenCode, throwaway
from tests.harness.request import Request
from tests.harness.script import ignore

TURN = 20  # steps
SAMPLES = 40
CALM = 0.4  # the last share of the run, in which one engine lives throughout
HOME_MODEL = "mock/60k"
OTHER_MODELS = ("mock/32k", "mock/200k", "local/32k", "anthropic/claude-opus-5-5", "anthropic/claude-sonnet-4-5")
OVERSTATED = ("mock/overstated", "mock/overstated-vague")
BOTCHES = (
    compress("empty", ""),
    compress("endless", "word " * 40_000),
    call("compress", topic=7),
    call("squash", **{"from": "b9", "to": "b0", "summary": "Backwards.", "topic": "backwards"}),
)
_PAGE = re.compile(r'^--- .* characters (\d+)–(\d+) of (\d+) · for more, query "(\S+)" with offset \d+\n', re.MULTILINE)


class Soak:
    """Each fault prepares the next turn, whose steps are in `self.steps`."""

    def __init__(self, opencode: OpenCode, seed: int) -> None:
        self.opencode, self.random = opencode, random.Random(seed)
        self.session = opencode.session(HOME_MODEL)
        self.steps: list[Reply] = []
        self.played = 0
        self.faults: Counter[str] = Counter()
        self.unfinished: list[str] = []
        self.commands: Counter[bool] = Counter()  # by whether it was carried out
        self.crashes: list[str] = []
        self.huge: list[str] = []  # markers
        self._outages: deque[int] = deque()
        self._respond, opencode.model.server.respond = opencode.model.server.respond, self._unreliable
        opencode.configure({"localModels": {"models": ["local/*"]}})

    def _unreliable(self, incoming: Incoming) -> Response:
        if self._outages:
            return Response(self._outages.popleft(), "application/json", '{"error": {"message": "Try again."}}')
        return self._respond(incoming)

    def _during_turn(self, action: Callable[[], object]) -> None:
        at = self.random.randrange(len(self.steps))
        self.steps[at] = replace(self.steps[at], before=action)

    def _signal(self, send: Callable[[psutil.Process], None]) -> None:
        for engine in self.opencode.engines():
            with suppress(psutil.NoSuchProcess):
                send(engine)

    def engine_killed(self) -> None:
        for _ in range(3):
            self._during_turn(lambda: self._signal(psutil.Process.kill))

    def engine_killed_in_a_fold(self) -> None:
        def answer(request: Request) -> Reply:
            self._signal(psutil.Process.kill)
            return self.session.script.comply(request)

        self.session.on(fold=answer, handoff=answer)
        self._command("fold")

    def engine_stopped(self) -> None:
        self._during_turn(lambda: self._signal(psutil.Process.suspend))

    def opencode_restarted(self) -> None:
        self.random.choice((self.opencode.stop, self.opencode.kill))()
        self.opencode.start()

    def folds_ignored(self) -> None:
        self.session.on(fold=ignore, squash=ignore, handoff=ignore)
        self.steps = self.opencode.project.steps(TURN, OUTPUT_CHARS, text_chars=10_000)  # which no prune removes

    def folds_botched(self) -> None:
        self.folds_ignored()
        self.session.on(
            fold=lambda _: self.random.choice(BOTCHES), handoff=lambda _: Reply(marked("Task: "), cut_off=True)
        )

    def huge_outputs(self) -> None:
        [self.steps[self.random.randrange(TURN)]] = self.opencode.project.steps(1, 45_000, parallel=6)
        self.huge += self.opencode.project.markers[-6:]

    def provider_outage(self) -> None:
        self._during_turn(lambda: self._outages.append(self.random.choice((429, 500, 503))))

    def window_overstated(self) -> None:
        self.session.switch_model(OVERSTATED[self.faults["window overstated"] % len(OVERSTATED)])
        self.huge_outputs()

    def model_switched(self) -> None:
        self.session.switch_model(self.random.choice((HOME_MODEL, *OTHER_MODELS)))

    def commands_while_idle(self) -> None:
        ref = f"s{self.random.randint(1, max(self.played, 1))}.1"
        for words in self.random.sample(self._commands(ref), 4):
            self._command(*words)
        self.session.command("compress", self.random.choice(("context", "stats", "manage", "squash")))

    def commands_while_working(self) -> None:
        text = self.random.choice(("manage", "squash", "context"))
        self._during_turn(lambda: self.session.command("compress", text, wait=False))

    @staticmethod
    def _commands(ref: str) -> list[tuple[str, ...]]:
        plain = [(name,) for name in ("fold", "prune", "unsquash", "unfold")]
        return [
            *plain,
            ("squash", "b0", "b1"),
            ("pin", ref),
            ("restore", ref),
            ("auto", "profile", "lean"),
            ("auto", "reset"),
        ]

    def _command(self, *words: str) -> None:
        """It may be refused, as when there is nothing to squash, but then in Foldline's own words."""
        done = self.session.cli(*words, check=False)
        self.commands[not done.returncode] += 1
        if done.returncode and not done.stderr.startswith("foldline: "):
            self.crashes.append(f"{' '.join(words)}: {done.stderr[-200:]}")
        self.session.wait()

    def turn(self, fault: Callable[["Soak"], None]) -> None:
        name = fault.__name__.replace("_", " ")
        self.steps = self.opencode.project.steps(TURN, OUTPUT_CHARS, text_chars=600, reasoning_chars=200)
        fault(self)
        self.faults[name] += 1
        self.session.queue(*self.steps).prompt(f"Read the next files, from step {self.played}.")
        if left := len(self.session.script.queue):
            self.unfinished.append(f"{left} steps left at step {self.played}, after: {name}")
        self.played += TURN - left
        self.session.script.queue.clear()
        self.session.script.handlers.clear()

    def recalls(self, marker: str, output: str) -> bool:
        answer = recall(self.session, query=marker)
        if output in answer or not (page := _PAGE.search(answer)):
            return output in answer
        text = ""
        while page and len(text) < int(page[3]):
            answer = recall(self.session, query=page[4], offset=len(text))
            if page := _PAGE.search(answer):
                text += answer[page.end() :][: int(page[2]) - int(page[1])]
        return text == output

    def stored_outputs(self) -> dict[str, str]:
        """What each file's read returned, by its marker, from OpenCode's own export."""
        parts = (part for message in self.session.messages("assistant") for part in message["content"])
        reads = (part["state"] for part in parts if part.get("name") == "read")
        texts = (state["content"][0]["text"] for state in reads if state["status"] == "completed")
        return {found[0]: text for text in texts if (found := MARKER.search(text))}


ENGINE_FAULTS = (Soak.engine_killed, Soak.engine_killed_in_a_fold, Soak.engine_stopped, Soak.opencode_restarted)
OTHER_FAULTS = (
    *(Soak.folds_ignored, Soak.folds_botched, Soak.huge_outputs, Soak.provider_outage, Soak.window_overstated),
    *(Soak.model_switched, Soak.model_switched, Soak.commands_while_idle, Soak.commands_while_working),
)


def schedule(
    chance: random.Random, faults: tuple[Callable[[Soak], None], ...], turns: int
) -> list[Callable[[Soak], None]]:
    """Every fault comes once before any comes again."""
    return [fault for _ in range(turns // len(faults) + 1) for fault in chance.sample(faults, len(faults))][:turns]


def figures(soak: Soak, steps: int, minutes: float) -> Iterator[Figure]:
    session, began = soak.session, time.monotonic()
    turns, calm = -(-steps // TURN), round(steps / TURN * CALM)
    faults = schedule(soak.random, ENGINE_FAULTS + OTHER_FAULTS, turns - calm) + schedule(
        soak.random, OTHER_FAULTS, calm
    )
    memory, engines = list[float](), set[int]()
    for index, fault in enumerate(faults):
        if time.monotonic() - began > minutes * 60:
            break
        soak.turn(fault)
        if index >= turns - calm:
            memory.append(engine_megabytes(soak.opencode))
            engines.update(engine.pid for engine in soak.opencode.engines())
    injected = ", ".join(f"{name} {times}" for name, times in sorted(soak.faults.items()))
    yield Figure("Steps played", soak.played, at_least=steps, detail=f"in {time.monotonic() - began:.0f} s")
    yield Figure("Turns with a fault", soak.faults.total(), detail=injected)
    yield recalled(soak)
    yield Figure("Failed turns", session.outcomes.count("failed"), at_most=0, detail="; ".join(session.errors[:3]))
    yield Figure("Turns that stopped early", len(soak.unfinished), at_most=0, detail="; ".join(soak.unfinished[:3]))
    yield from refusals(session.refused)
    detail = (
        "; ".join(soak.crashes[:3]) or f"{soak.commands[True]} were carried out, and {soak.commands[False]} refused"
    )
    yield Figure("Commands that crashed", len(soak.crashes), at_most=0, detail=detail)
    logs = "".join(path.read_text("utf-8") for path in soak.opencode.home.store_dir.glob("logs/*.log"))
    yield Figure(
        "Faults in the engine's log", len(re.findall(r"^\d\S* ", logs, re.MULTILINE)), at_most=0, detail=logs[-300:]
    )
    if quarter := len(memory) // 4:  # the first quarter is the engine's warm-up
        early, late = median(memory[quarter : 2 * quarter]), median(memory[-quarter:])
        yield Figure(f"Engines during the last {len(memory) * TURN} steps", len(engines), at_most=1)
        detail = f"{number(early)} MB, then {number(late)} MB; at most {number(max(memory))} MB"
        yield Figure("That engine's memory, late against early", late / early, "×", FLAT, detail=detail)


def recalled(soak: Soak) -> Figure:
    soak.session.switch_model(HOME_MODEL).cli("auto", "reset")
    outputs = soak.stored_outputs()
    # The tool leaves out what the model still sees, so the sample is of what is hidden.
    soak.session.work(5, 100).cli("fold", check=False)
    hidden = sorted(outputs.keys() - set(seen(soak.session.wait(), lambda request: request.markers)))
    huge = [marker for marker in hidden if marker in soak.huge]
    sample = {*soak.random.sample(hidden, min(SAMPLES, len(hidden))), *soak.random.sample(huge, min(4, len(huge)))}
    missed = [marker for marker in sorted(sample) if not soak.recalls(marker, outputs[marker])]
    detail = (
        f"{len(sample)} of {len(hidden):,} hidden outputs, {len(sample & {*huge})} of them huge. {' '.join(missed)}"
    )
    return Figure(
        "Sampled outputs recalled exactly", 100 * (1 - len(missed) / len(sample)), "%", at_least=100, detail=detail
    )


def refusals(refused: list[Request]) -> Iterator[Figure]:
    injected = [request for request in refused if request.model.real_limit and request.tokens > request.model.limit]
    others = [f"{request.model.name}: {request.refused}" for request in refused if request not in injected]
    yield Figure("Requests refused by an overstated window", len(injected), detail="injected")
    yield Figure("Other refused requests", len(others), at_most=0, detail="; ".join(others[:3]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2_000, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=1, help="default: %(default)s")
    parser.add_argument("--minutes", type=float, default=20, help="no turn starts after this (%(default)s)")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep OpenCode's home in this new folder")
    args = parser.parse_args()
    with throwaway(args.keep, keep_bodies=False) as opencode:
        return (
            0 if report(f"Soak, seed {args.seed}", figures(Soak(opencode, args.seed), args.steps, args.minutes)) else 1
        )


if __name__ == "__main__":
    exit_with(main)
