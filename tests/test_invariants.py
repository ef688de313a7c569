"""The invariants, over random sessions: quickly on the pure policy, and again on the real OpenCode."""

import random
from dataclasses import replace
from itertools import pairwise
from operator import attrgetter

import pytest
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as some
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule

from foldline.core.policy import fold
from foldline.core.policy.model import Listing, describe
from foldline.core.policy.planner import plan_step
from foldline.core.policy.settings import Settings
from foldline.core.policy.size import ASK_TOKENS, Scale
from foldline.core.policy.transcript import INTACT_TOOLS, Change, Entry, Kind, Output, Status
from foldline.core.replay.playback import Playback
from foldline.core.replay.policies import carry_out, facts_of, summarize
from foldline.core.replay.recording import Recording
from foldline.demo.reply import call
from foldline.demo.script import compress
from tests.harness.script import ignore

SCALE = Scale(preamble=6_000)
SIZES = some.sampled_from([20, 300, 2_000, 6_000, 17_000, 90_000])
OUTPUTS = some.lists(some.tuples(some.sampled_from(["read", "read", "shell", "edit"]), SIZES), max_size=4)


def look(context):
    """What the model would be sent, as sizes."""
    return [
        (entry.ref, context.body(entry), [context.shown(o, entry.step) for o in entry.outputs])
        for entry in context.entries
    ]


class Policy(RuleBasedStateMachine):
    """The planner's plans, carried out as the replay does, among all that a user and a model can do."""

    def __init__(self):
        super().__init__()
        self.session = Playback(Recording((), SCALE), self.model_with(60_000), Settings())
        self.undo_points, self.sent, self.count = [], None, 0
        self.prompt(50)

    @property
    def context(self):
        return self.session.context

    def name(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"

    def model_with(self, window):
        return describe(Listing("any/model", context=window, output_limit=4_096), Settings().local)

    @rule(window=some.sampled_from([32_000, 60_000, 200_000]))
    def switch_model(self, window):
        self.session.model = self.model_with(window)

    @rule(auto=some.booleans(), tail=some.sampled_from([0, 3, 12]), profile=some.sampled_from(["exact", "lean"]))
    def change_settings(self, auto, tail, profile):
        self.session.settings = Settings(auto=auto, protected_turns=tail, profile=profile)

    @rule(tokens=SIZES)
    def prompt(self, tokens):
        self.undo_points.append(self.context.hiding(self.context.hidden))
        ref = self.name("u")
        self.context.append(Entry(ref, Kind.USER, self.count - 1, tokens, id=ref))
        self.request = ref

    @rule(
        outputs=OUTPUTS, text=some.sampled_from([10, 800, 4_000]), repeats=some.integers(1, 14), obeys=some.booleans()
    )
    def steps(self, outputs, text, repeats, obeys):
        for _ in range(repeats):
            if (ask := self.send()) and obeys:
                self.summarize(ask)
                self.send()
            ref = self.name("s")
            results = tuple(Output(f"{ref}.{index}", tool, size) for index, (tool, size) in enumerate(outputs, 1))
            self.context.append(Entry(ref, Kind.STEP, self.count, text, outputs=results, id=ref))
            self.session.step += 1

    def send(self, commanded=False):
        facts = replace(facts_of(self.session), commanded=commanded)
        plan, pinned = plan_step(facts), self.visible_pins()
        ask = carry_out(self.session, plan)
        context = self.context
        if self.sent and not plan.prune and not plan.rescue:
            assert look(context)[: len(self.sent)] == self.sent
        assert SCALE.size(context) + ASK_TOKENS * bool(ask or commanded) <= facts.limits.ceiling
        assert not (ask and commanded)
        assert context.request.ref == self.request
        if context.request.tokens < 3_000:
            assert context.status(context.request) is not Status.CLIPPED
        for entry in context.entries:
            for output in entry.outputs:
                if entry.step == context.last_step or output.tool in INTACT_TOOLS:
                    assert not context.is_pruned(output, entry.step)
        assert self.visible_pins() == pinned
        self.sent = look(context)
        return ask

    def visible_pins(self):
        context = self.context
        return {e.ref for e in context.entries if e.ref in context.hidden.pinned and context.status(e) is Status.PINNED}

    def summarize(self, ask):
        def steps():
            return [entry for entry in self.context.entries if entry.kind is Kind.STEP]

        before, span = steps(), fold.span(self.context, self.session.settings.protected_turns)
        summarize(self.session, ask)
        covered = span.last_step if span and ask == "fold" else 0
        assert steps() == [entry for entry in before if entry.step > covered]
        self.sent = None

    @rule()
    def fold(self):
        self.send(commanded=True)  # the request that asks for it shows the model the newest outputs
        self.summarize("fold")

    @precondition(lambda self: len(self.context.blocks) > 1)
    @rule()
    def squash(self):
        self.summarize("squash")
        assert self.session.last_change is Change.SQUASH

    @precondition(lambda self: self.context.request.tokens <= 300 and len(self.context.hidden.pinned) < 8)
    @rule()
    def pin(self):
        hidden = self.context.hidden
        if self.request not in hidden.clips:
            self.session.context = self.context.hiding(replace(hidden, pinned=hidden.pinned | {self.request}))

    @precondition(lambda self: len(self.undo_points) > 1)
    @rule()
    def undo(self):
        self.session.context, self.session.last_change, self.sent = self.undo_points.pop(), None, None
        self.prompt(50)

    @rule()
    def restart(self):
        grown, self.session.context = self.context, self.context.hiding(self.context.hidden)
        facts = attrgetter("tokens", "output_tokens", "offsets", "steps", "stale", "anchor", "recent_sizes")
        assert (facts(self.context), look(self.context)) == (facts(grown), look(grown))


TestPolicy = Policy.TestCase
TestPolicy.settings = hypothesis_settings(derandomize=True, max_examples=120, stateful_step_count=25, deadline=None)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_random_session_on_the_real_opencode(opencode, seed):
    chance, session = random.Random(seed), opencode.session("mock/60k")
    session.work(2, prompt="Never push.").cli("pin", "u1")

    def work():
        sizes = chance.choice([(300, 0, 1), (6_000, 1_000, 1), (2_000, 9_000, 2), (40_000, 0, 3)])
        steps, seen, files = chance.randint(1, 9), len(session.requests), len(opencode.project.markers)
        changes_before = changes()
        session.work(steps, *sizes[:2], parallel=sizes[2], prompt=(task := f"Task {chance.random()}."))
        requests = session.requests[seen:]
        assert all(task in request.text and "Never push." in request.text for request in requests)
        assert set(opencode.project.markers[files:]) <= {marker for request in requests for marker in request.markers}
        rewrites = sum(not after.extends(before) for before, after in pairwise(requests))
        assert rewrites <= changes() - changes_before

    def changes():
        journal = (opencode.home.store_dir / "sessions" / f"{session.id}.jsonl").read_text()
        return sum(journal.count(f'"kind":"{kind}"') for kind in ("prune", "guard", "cut"))

    def command(text):
        seen, model = len(session.requests), session.info()["model"]
        session.command("compress", text)
        assert all(request.ask for request in session.requests[seen:])
        assert session.info()["model"] == model

    def recall():
        answer = session.queue(call("recall", query="s1.1")).prompt("Look.").requests[-1].outputs[-1]
        assert session.requests[1].outputs[0] in answer

    def restart():
        for engine in opencode.engines():
            engine.kill()

    moves = [
        *[work] * 6,
        recall,
        restart,
        lambda: command("manage"),
        lambda: command("squash"),
        lambda: command(chance.choice(["auto on", "auto off", "auto profile lean", "context"])),
        lambda: session.switch_model(chance.choice(["mock/32k", "mock/60k", "anthropic/claude-sonnet-4-5"])),
        lambda: session.on(fold=chance.choice([ignore, lambda _: compress(f"fold {chance.random()}")])),
        lambda: session.work(1).undo().prompt("Instead."),
    ]
    for _ in range(28):
        chance.choice(moves)()

    assert not session.refused
    assert "failed" not in session.outcomes
    assert not session.native_summaries
