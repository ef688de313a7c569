"""The pure policy, over sessions that are built by hand or generated from a seed."""

import random
from dataclasses import dataclass, replace
from itertools import pairwise

import pytest

from foldline.core.policy import prune
from foldline.core.policy.context import Context
from foldline.core.policy.figures import figures
from foldline.core.policy.model import HOUR, MINUTE, Listing, describe
from foldline.core.policy.planner import Facts, StepPlan, plan_step
from foldline.core.policy.prune import Reason
from foldline.core.policy.settings import LocalModels, Settings
from foldline.core.policy.size import Scale, limits
from foldline.core.policy.transcript import FRESH_STEPS, INTACT_TOOLS, Entry, Kind, Output
from foldline.core.replay.playback import Playback
from foldline.core.replay.policies import facts_of, managed
from foldline.core.replay.recording import Event, Recording

SYSTEM = 6_000
SCALE = Scale(SYSTEM)
EXACT, LEAN = Settings(), Settings(profile="lean")


def model(key="mock/m", window=200_000, **listed):
    prices = {"input_price": 3, "output_price": 15, "read_price": 0.3, **listed}
    return describe(Listing(key, window, output_limit=4_096, **prices), LocalModels(models=("local/*",)))


def step(number, output=2_000, text=50, tool="read"):
    outputs = (Output(f"s{number}.1", tool, output),)
    return Entry(f"s{number}", Kind.STEP, number, text, outputs=outputs, id=f"msg{number}")


def task(steps, **sizes):
    return [Entry("u1", Kind.USER, 0, 20, id="msg0"), *(step(number, **sizes) for number in range(1, steps + 1))]


def planned(context, model, settings=EXACT, **facts):
    return plan_step(Facts(context, SCALE, limits(context, SCALE, model, settings), model, settings, **facts))


def steady(steps, **sizes):
    return Recording(tuple(Event(entry, 5 * entry.step) for entry in task(steps, **sizes)), SCALE)


@dataclass
class Request:
    """What the policy did before one step."""

    found: Context  # a copy, as a restarted engine would rebuild it
    facts: Facts  # with the context that the running one had
    plan: StepPlan
    sent: Context
    changed: bool
    folded: bool


def play(recording, model, settings=EXACT):
    requests = []

    def watched(playback):
        before, folded_at = playback.context, playback.folded_at
        facts = facts_of(playback)
        plan = plan_step(facts)
        managed(playback)
        after = playback.context
        found, sent = before.hiding(before.hidden), after.hiding(after.hidden)
        folded = playback.folded_at != folded_at
        requests.append(Request(found, facts, plan, sent, after is not before, folded))

    return Playback(recording, model, settings).play("watched", watched), requests


def test_prunes_are_batched_where_the_rent_reaches_two_thirds_of_the_rewrite():
    _, requests = play(steady(30), model())

    # After 21 steps the rent is 66 * 1,990 * 0.3, and the rewrite about 21,000 * 2.7. One step earlier it is short.
    assert [number for number, request in enumerate(requests) if request.changed] == [21]
    assert requests[21].sent.hidden.pruned_through == 21 - FRESH_STEPS


def test_a_dearer_cache_write_puts_the_prune_off():
    context = Context(task(21))

    assert planned(context, model()).prune
    assert not planned(context, model(write_price=6)).prune


@pytest.mark.parametrize(
    ("key", "lifetime"),
    [("mock/m", HOUR), ("anthropic/claude-sonnet-4-5", 5 * MINUTE), ("openai/gpt-5", 30 * MINUTE)],
)
def test_a_prune_is_free_once_the_cache_has_expired(key, lifetime):
    context = Context(task(11))

    assert planned(context, model(key), idle=lifetime - 1).prune is None
    assert planned(context, model(key), idle=lifetime + 1).prune.reason is Reason.CACHE_EXPIRED


def test_a_prune_that_frees_enough_takes_the_place_of_a_fold():
    settings = Settings(threshold=38_000)
    outputs = planned(Context(task(16)), model(), settings)
    words = planned(Context(task(16, output=200, text=1_850)), model(), settings)

    assert (outputs.prune.reason, outputs.ask) == (Reason.SPARES_FOLD, None)
    assert (words.prune, words.ask) == (None, "fold")


def test_a_fold_carries_the_prune_of_a_long_tail():
    outcome, requests = play(
        steady(60, output=500, text=2_000), model(), Settings(threshold=90_000, protected_turns=15)
    )
    after = next(request.sent for request in requests if request.folded)

    assert outcome.folds
    assert after.hidden.pruned_through == after.last_step - FRESH_STEPS


@pytest.mark.parametrize("text", [50, 500, 1_000, 1_900])
def test_a_small_window_keeps_its_cache_and_never_prunes_step_after_step(text):
    outcome, requests = play(steady(150, output=2_000 - text, text=text), model(window=60_000))
    changes = [number for number, request in enumerate(requests) if request.changed]

    assert outcome.peak < 60_000
    assert 0 < len(changes) <= 150 / 4
    assert min(later - earlier for earlier, later in pairwise(changes)) >= 3


@pytest.mark.parametrize("settings", [EXACT, LEAN])
def test_a_local_model_has_nothing_changed_before_its_handoff(settings):
    paused = tuple(replace(event, time=event.time * HOUR) for event in steady(60).events)
    _, requests = play(Recording(paused, SCALE), model("local/m", window=131_072), settings)
    first = next(request for request in requests if request.changed)

    assert first.folded
    assert first.found.hidden.pruned_through == 0
    assert SCALE.size(first.found) >= 0.68 * 131_072


def test_lean_trades_more_folds_for_a_lower_bill():
    work, large = steady(500, output=1_000, text=1_000), model(window=1_000_000)
    exact, lean = (Playback(work, large, settings).play("", managed) for settings in (EXACT, LEAN))

    assert exact.folds < lean.folds <= 3 * (exact.folds + 1)
    assert lean.bill < 0.7 * exact.bill


def test_lean_does_not_fold_history_that_has_paid_no_rent_yet():
    burst, slow = Context(task(5, output=20, text=40_000)), Context(task(100, output=20, text=1_600))

    assert not planned(burst, model(window=1_000_000), replace(LEAN, protected_turns=1)).ask
    assert planned(slow, model(window=1_000_000), LEAN).ask


def test_the_gauge_shows_where_lean_will_fold():
    large = model(window=1_000_000)
    outcome, requests = play(steady(170, output=20, text=1_000), large, LEAN)
    foretold = figures(requests[40].found, SCALE, large, LEAN).limits.fold_at

    assert outcome.folds == 1
    assert foretold == pytest.approx(outcome.peak, rel=0.02)


def generated(seed):
    """Outputs run from nothing to more than the window, and pauses from seconds to hours."""
    dice = random.Random(seed)
    window = dice.choice([16_000, 32_000, 60_000, 200_000])
    key = dice.choice(["mock/m", "anthropic/claude-sonnet-4-5", "anthropic/claude-opus-5-5", "openai/gpt-5", "local/m"])
    listed = {"anthropic_api": "claude" in key, "read_price": dice.choice([0.075, 0.3]), "write_price": 3.75}
    settings = Settings(
        protected_turns=dice.choice([0, 3, 3, 12]),
        auto=dice.random() < 0.8,
        threshold=dice.choice([4_000, 40_000, 432_000, 432_000]),
        profile=dice.choice(["exact", "lean"]),
    )
    events, time, spread = [], 0.0, dice.choice([1, 1.5, 2.5])
    for number in range(1, 121):
        time += dice.lognormvariate(2.5, 2.2)
        if number == 1 or dice.random() < 0.1:
            words = dice.randrange(10, 600)
            events.append(Event(Entry(f"u{number}", Kind.USER, number - 1, words, id=f"user{number}"), time))
        sizes = [int(dice.lognormvariate(6, spread)) + 1 for _ in range(dice.choice([0, 1, 1, 1, 4]))]
        outputs = tuple(
            Output(f"s{number}.{position}", dice.choice(["read", "read", "shell", "edit"]), size, tiny=size <= 14)
            for position, size in enumerate(sizes, 1)
        )
        events.append(Event(replace(step(number, text=int(dice.lognormvariate(5.5, 1))), outputs=outputs), time))
    return Recording(tuple(events), Scale(SYSTEM, dice.choice([0.8, 1, 1.2]))), model(key, window, **listed), settings


@dataclass
class Played:
    recording: Recording
    model: object
    settings: Settings
    peak: int
    requests: list[Request]


@pytest.fixture(scope="module", params=range(40))
def played(request):
    recording, model, settings = generated(request.param)
    outcome, requests = play(recording, model, settings)
    return Played(recording, model, settings, outcome.peak, requests)


def test_every_request_fits_the_window(played):
    assert played.peak <= played.model.window


def test_the_latest_request_is_always_verbatim(played):
    prompts = [event.entry for event in played.recording.events if event.entry.kind is Kind.USER]
    for number, request in enumerate(played.requests):
        latest = [prompt for prompt in prompts if prompt.step <= number][-1]
        assert latest in request.sent.entries
        assert request.sent.body(latest) == latest.tokens


def test_only_the_guard_prunes_a_fresh_step_and_never_the_newest(played):
    for number, request in enumerate(played.requests[1:], 1):
        assert request.sent.hidden.pruned_through < number
        if request.plan.prune:
            assert request.plan.prune.through <= number - FRESH_STEPS


def test_edits_are_never_pruned(played):
    for request in played.requests:
        edits = [(entry, out) for entry in request.sent.entries for out in entry.outputs if out.tool in INTACT_TOOLS]
        assert not any(request.sent.is_pruned(output, entry.step) for entry, output in edits)


def test_earlier_bytes_change_only_for_a_reason(played):
    for request in played.requests:
        assert request.changed == (request.plan != StepPlan())


def test_a_restart_changes_no_decision(played):
    for request in played.requests:
        assert plan_step(replace(request.facts, context=request.found)) == request.plan


def test_the_progress_bar_is_full_exactly_when_the_prune_is_due(played):
    for request in played.requests:
        progress = prune.progress(request.found, played.model.tariff)
        assert 0 <= progress <= 1
        assert (progress == 1) == (prune.plan_prune(request.found, played.model, idle=0) is not None)


def test_no_fold_comes_before_the_mark_on_the_gauge_or_with_auto_off(played):
    for request in played.requests:
        shown = figures(request.found, request.facts.scale, played.model, played.settings)
        allowed = request.facts.may_fold and shown.tokens >= shown.limits.fold_at
        assert allowed or request.plan.ask in (None, "squash")
        assert played.settings.auto or not request.facts.may_fold


def test_the_running_totals_match_a_count_from_scratch(played):
    for context in (request.sent for request in played.requests[::10]):
        outputs = [context.shown(output, entry.step) for entry in context.entries for output in entry.outputs]
        assert context.tokens == sum(map(context.body, context.entries)) + sum(outputs)
        if not context.clears:
            assert context.pruned(context.stale.through).tokens == context.tokens - context.stale.tokens
