"""One side of one scenario: the user's turns, and the record of how they went."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from benchmarks.conformance import harms
from benchmarks.conformance.harms import Harm, Kind, Turn
from foldline.demo.catalog import Model
from foldline.demo.reply import PATIENCE, Reply
from foldline.demo.script import Step
from tests.harness.opencode import OpenCode
from tests.harness.project import Project
from tests.harness.request import Request
from tests.harness.script import Script
from tests.harness.session import Session

# Foldline can wake a session just after it has gone idle, so a turn is over only after some seconds of quiet.
_QUIET = 0.1
_QUIET_IF_UNFINISHED = 1.5


@dataclass
class Outcome:
    harms: list[Harm] = field(default_factory=list)
    shown: list[str] = field(default_factory=list)  # what Foldline was to do, and did
    missing: list[str] = field(default_factory=list)  # and did not
    broke: str = ""  # why the scenario could not be played to its end
    trace: list[str] = field(default_factory=list)


class Run:
    def __init__(self, opencode: OpenCode, project: Project, model: Model, other: Model | None, managed: bool) -> None:
        self.opencode = opencode
        self.project = project
        self.model = model
        self.other = other or model
        self.managed = managed  # whether this is the side with Foldline
        self.outcome = Outcome()
        self.turns: list[Turn] = []
        self._ended = 0  # how many turns OpenCode had ended when the newest began

    @cached_property
    def session(self) -> Session:
        """A new one, unless the scenario has set its own."""
        return self.opencode.session(self.model.name, project=self.project)

    def steps(self, count: int, output_chars: int = 2000, text_chars: int = 40, parallel: int = 1) -> list[Reply]:
        """Each has reasoning, text and calls, which the wires have rules about."""
        return self.project.steps(count, output_chars, text_chars, reasoning_chars=60, parallel=parallel)

    # Turns

    def turn(
        self, steps: Iterable[Step] = (), *, prompt: str = "", heading: str = "", files: Iterable[Path] = ()
    ) -> list[Request]:
        """A prompt, the steps, and an answer. Returns the requests that it took."""
        self.begin(steps, prompt=prompt, heading=heading, files=files)
        return self.finish()

    def begin(
        self, steps: Iterable[Step] = (), *, prompt: str = "", heading: str = "", files: Iterable[Path] = ()
    ) -> None:
        cue = f"This is task {len(self.turns) + 1}."
        self.await_turn(steps, cue, heading)
        self.session.prompt(f"{cue} {prompt}".strip(), wait=False, files=files)

    def await_turn(self, steps: Iterable[Step], cue: str, heading: str = "") -> None:
        """Scripts a turn that will start with the words `cue`, and sends no prompt."""
        self._ended = len(self.session.outcomes) if self.turns else 0
        self._script(f"turn {len(self.turns) + 1}", self.session.script, steps, heading).cue = cue

    def finish(self) -> list[Request]:
        turn, left = self.turns[-1], self._close()
        if "failed" in self.session.outcomes[self._ended :]:
            self._harm(turn, Kind.FAILED, self.session.errors[-1])
        if left:
            self._harm(turn, Kind.LOST, f"{left} of its responses were never asked for")
        elif self.session.last_reply != turn.answer:
            self._harm(turn, Kind.LOST, f"the last reply is {self.session.last_reply[:60]!r}")
        return [request for request in turn.script.log[turn.start :] if request.kind == "step"]

    def abandon(self) -> list[str]:
        """Ends a turn that is meant to get no answer. Returns how OpenCode ended it."""
        self._close()
        return self.session.outcomes[self._ended :]

    def stop(self) -> None:
        """The user presses Esc while a response is held back. Any request from now on is unasked."""
        turn = self.turns[-1]
        turn.end = len(turn.script.log)
        turn.script.queue.clear()
        self.session.interrupt()

    def delegate(self, script: Script, steps: Iterable[Step], heading: str = "") -> list[Request]:
        """A turn in which a subagent takes the steps. Returns the subagent's requests."""
        child = self._script("the subagent", script, steps, heading)
        parents = self.turn([self.session.delegation(script)])
        child.end = len(script.log)
        if script.queue:
            self._harm(child, Kind.LOST, f"{len(script.queue)} of its responses were never asked for")
        elif not any(child.answer in output for request in parents for output in request.outputs):
            self._harm(child, Kind.LOST, "its parent did not get the answer")
        return [request for request in script.log if request.kind == "step"]

    def _script(self, name: str, script: Script, steps: Iterable[Step], heading: str) -> Turn:
        turn = Turn(name, script, len(script.log), f"{heading}This is the answer of {name}.")
        script.queue = deque([*steps, Reply(turn.answer)])
        self.turns.append(turn)
        return turn

    def _close(self) -> int:
        """Returns how many of the newest turn's responses are left over."""
        turn = self.turns[-1]
        self.settle()
        left, turn.end = len(turn.script.queue), len(turn.script.log)
        turn.script.queue.clear()
        return left

    def _harm(self, turn: Turn, kind: Kind, detail: str) -> None:
        self.outcome.harms.append(Harm(turn.name, kind, detail))

    def settle(self) -> None:
        script, deadline = self.session.wait().script, time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            seen = len(script.log)
            time.sleep(_QUIET_IF_UNFINISHED if script.queue else _QUIET)
            if len(self.session.wait().script.log) == seen:
                return
        raise TimeoutError("The session never came to rest.")

    # Foldline's side alone

    def foldline(self, *args: str) -> None:
        """A command in an idle session, which must succeed. Without Foldline, the user does nothing."""
        if self.managed:
            self.session.cli(*args)
            self.settle()

    def expect(self, what: str, happened: Callable[[], object]) -> None:
        """What Foldline must have done, for the scenario to mean anything.

        Pick requests out only inside `happened`: a turn that fails without Foldline may have made none.
        """
        if self.managed:
            held = False
            with suppress(IndexError):
                held = bool(happened())
            (self.outcome.shown if held else self.outcome.missing).append(what)

    def blocks(self, key: str = "origin") -> Sequence[str]:
        return [block[key] for block in self.session.status()["blocks"]]

    def judge(self) -> Outcome:
        """Comes last, so that a late request is seen too."""
        self.outcome.harms = list(dict.fromkeys([*harms.in_requests(self.turns), *self.outcome.harms]))
        return self.outcome
