"""`foldline replay`, and the model of the cache behind it."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from foldline.core.policy.model import Listing, describe
from foldline.core.policy.settings import LocalModels, Settings
from foldline.core.policy.size import Scale
from foldline.core.policy.transcript import Entry, Kind
from foldline.core.replay.playback import Playback
from foldline.core.replay.policies import native
from foldline.core.replay.recording import Event, Recording
from foldline.demo.catalog import Model, Prices
from tests.harness.catalog import MODELS
from tests.harness.history import History
from tests.harness.opencode import throwaway

ROOT = Path(__file__).parent.parent
TRACES = ROOT.parent / "shared" / "traces"
METERED = (
    Model("mock/rewrites-all", context=60_000, partial_reuse=False),
    Model("anthropic/claude-sonnet-4", context=60_000, prices=Prices(write=3.75), api="anthropic"),
)


@pytest.fixture(scope="module")
def metered(tmp_path_factory):
    with throwaway(tmp_path_factory.mktemp("metered"), models=METERED) as opencode:
        yield opencode


@pytest.fixture(scope="module")
def unbridged(tmp_path_factory):
    with throwaway(tmp_path_factory.mktemp("unbridged"), bridge=False) as opencode:
        yield opencode


@pytest.fixture(scope="module")
def long_session(unbridged):
    return unbridged.import_history(History(400, output_chars=4_000, text_chars=2_000), model="mock/1m")


def replay(session, *options):
    return json.loads(session.cli("replay", "--json", *options).stdout)


def replay_all(opencode):
    return json.loads(opencode.home.cli("replay", "--all", "--json", cwd=opencode.project.path).stdout)


@pytest.mark.parametrize("model", [model.name for model in METERED])
def test_the_predicted_bill_is_within_three_percent_of_the_metered_one(metered, model):
    session = metered.session(model).work(steps=42, output_chars=6_000, text_chars=3_000)
    result = replay(session)
    exact = result["policies"]["exact"]

    assert len(session.rewrites) > len(session.asks("fold")) > 0
    assert exact["bill"] == pytest.approx(session.bill, rel=0.03)
    assert exact["summaries"] == len(session.asks())
    assert exact["peak_tokens"] == pytest.approx(max(request.tokens for request in session.requests), rel=0.03)
    assert result["steps"] == 43


def test_lean_folds_far_below_the_limit_and_for_the_predicted_bill(metered):
    session = metered.session("anthropic/claude-sonnet-4").work(steps=1)
    session.cli("auto", "profile", "lean")
    session.work(steps=40, output_chars=200, text_chars=2_400)
    policies = replay(session)["policies"]

    assert (policies["exact"]["summaries"], policies["lean"]["summaries"], len(session.asks("fold"))) == (0, 1, 1)
    assert policies["lean"]["bill"] == pytest.approx(session.bill, rel=0.03)


def test_a_fold_that_the_user_asked_for_is_not_part_of_the_work(metered):
    plain, folded = (metered.session().work(steps=8) for _ in range(2))
    folded.fold("parser")
    plain, folded = (replay(session.work(steps=2)) for session in (plain, folded))

    assert folded["steps"] == plain["steps"] == 12
    for figure in ("bill", "summaries", "peak_tokens"):
        assert folded["policies"]["exact"][figure] == pytest.approx(plain["policies"]["exact"][figure], rel=0.01)


def test_before_the_bridge_is_installed_the_native_bill_is_the_real_one(unbridged):
    session = unbridged.session().work(steps=12, output_chars=4_000)

    assert replay(session)["policies"]["native"]["bill"] == pytest.approx(session.bill, rel=0.03)


def test_the_report_has_a_table_a_chart_and_says_that_it_is_an_estimate(long_session):
    policies = replay(long_session)["policies"]
    report = long_session.cli("replay").stdout

    assert policies["native"]["bill"] > policies["exact"]["bill"] > policies["lean"]["bill"]
    assert all(f"${policy['bill']:,.2f}" in report for policy in policies.values())
    assert "⣿" in report
    assert "This is an estimate" in report


def test_another_threshold_changes_foldline_alone_and_another_window_every_policy(long_session):
    usual = replay(long_session)["policies"]
    earlier = replay(long_session, "--threshold", "80k")["policies"]
    smaller = replay(long_session, "--window", "100k")["policies"]

    assert earlier["native"] == usual["native"]
    assert earlier["exact"]["peak_tokens"] < 85_000 < usual["exact"]["peak_tokens"]
    assert all(policy["peak_tokens"] < 100_000 and policy["summaries"] for policy in smaller.values())


def test_forked_history_counts_once(unbridged):
    unbridged.session().work(steps=1)
    before = replay_all(unbridged)["steps"]
    parent = unbridged.session().work(steps=6)
    fork = parent.fork().work(steps=2)
    everything = replay_all(unbridged)
    bills = {one["session"]: one["policies"]["native"]["bill"] for one in everything["sessions"]}

    assert everything["steps"] == before + 7 + 3
    assert bills[fork.id] == pytest.approx(fork.bill, rel=0.05)
    assert replay(fork)["steps"] == 10


def test_an_undone_turn_is_left_out(unbridged):
    session = unbridged.session().work(steps=3).work(steps=5).undo()

    assert replay(session)["steps"] == 4


def test_a_model_with_no_prices_is_billed_in_tokens_and_left_out_of_a_total_in_dollars(unbridged, long_session):
    session = unbridged.session("mock/unpriced").work(steps=2)
    everything = replay_all(unbridged)
    bills = [one["policies"]["exact"] for one in everything["sessions"]]

    assert "No prices are known" in session.cli("replay").stdout
    assert everything["policies"]["exact"]["bill"] == pytest.approx(
        sum(bill["bill"] for bill in bills if bill["unit"] == "dollars"), abs=1e-4
    )


def test_with_no_listing_the_prices_come_from_what_opencode_recorded(fresh_opencode):
    opencode = fresh_opencode(bridge=False, models=MODELS[:1])
    session = opencode.session().work(steps=6)
    opencode.stop()
    opencode.home.update_config({"providers": {}})
    result = replay(session)

    assert result["sessions"][0]["window_assumed"]
    assert result["policies"]["native"]["bill"] == pytest.approx(session.bill, rel=0.03)


def test_a_title_cannot_steer_the_terminal(unbridged):
    session = unbridged.session(title="\x1b[2Jwiped").work(steps=1)

    assert "␛[2Jwiped" in session.cli("replay").stdout


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ((), "no response to replay"),
        (("--window", "big"), "The window is 'big'"),
        (("--window", "200"), "The window is '200'"),
        (("--threshold", "0"), "The threshold is '0'"),
        (("--all",), "either it or --session"),
    ],
)
def test_a_mistake_gets_one_clear_line(unbridged, options, cause):
    result = unbridged.session().cli("replay", *options, check=False)

    assert result.returncode == 1
    assert cause in result.stderr
    assert result.stderr.count("\n") == 1


def test_a_pause_longer_than_the_cache_lives_pays_for_the_whole_request_again():
    listing = Listing("anthropic/claude", 200_000, input_price=4, output_price=20, read_price=0.4, write_price=5)
    model = describe(listing, LocalModels())
    prompt, first, second = Entry("u1", Kind.USER, 0, 1_000), Entry("s1", Kind.STEP, 1, 0), Entry("s2", Kind.STEP, 2, 0)
    work = Recording((Event(prompt, 0), Event(first, 0)), Scale(9_000))

    def bill(pause):
        paused = replace(work, events=(*work.events, Event(second, pause)))
        return Playback(paused, model, Settings()).play("native", native).bill

    assert bill(299) == pytest.approx(0.05 + 0.004)
    assert bill(301) == pytest.approx(0.05 + 0.05)


@pytest.mark.skipif(not TRACES.is_dir(), reason=f"the recorded traces are not in {TRACES}")
def test_every_cost_target_holds_on_the_recorded_traces():
    command = [sys.executable, "-m", "benchmarks.cost", TRACES]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)

    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.count("| met |") == 21
