"""A refusal starts a trial, and only an accepted request makes anything of it last."""

import json
import os
import re
import sys
import time

import pytest
from helpers import PNG, finished, folded, shown, slash, told, topics

from foldline.core.policy.transcript import STUB
from foldline.demo.catalog import Model
from foldline.demo.reply import Call, Reply
from foldline.demo.server import until
from tests.harness.faults import Failure, Faults
from tests.harness.history import History
from tests.harness.wires import wire


def error(message, **options):
    return Failure(json.dumps({"error": {"message": message, "type": "invalid_request_error"}}), **options)


VAGUE = "Your input exceeds the context window of this model"
NOT_KNOWN_TO_OPENCODE = (
    "input length and `max_tokens` exceed context limit: 28240 + 21333 > 30000, decrease input length"
)
OTHERS = [
    "Invalid 'input[3].call_id': string too long. Expected a string with maximum length 64, but got length 82.",
    "max_tokens: 128000 > 64000, which is the maximum allowed number of output tokens for claude-sonnet-4-5",
    "`max_tokens` must be less than or equal to `32768`, which is less than the `context_window` for this model",
    "Your credit balance is too low to access the Anthropic API.",
]


def outgrow(session, overflow, limit=30_000):
    return session.inject(Faults(real_limit=limit, overflow=overflow)).work(5, output_chars=24_000)


def window(session):
    return session.status()["limit_tokens"]


@pytest.mark.parametrize("delivery", ["status", "stream"])
@pytest.mark.parametrize(
    "name", ["chat", "anthropic", "responses-ws", "responses-http", "gemini", "converse", "copilot"]
)
def test_an_overflow_is_survived_in_the_same_turn_and_by_a_subagent(opencode, name, delivery):
    parent = opencode.session(wire(name).name)
    faults = Faults(real_limit=30_000, overflow=error(VAGUE, delivery=delivery))
    child = parent.delegate([*opencode.project.steps(5, 24_000), Reply("The answer is 42.")], faults=faults)

    assert len(child.refused) == 1
    assert child.outcomes == parent.outcomes == ["succeeded"]
    assert "The answer is 42." in parent.requests[-1].outputs[-1]


@pytest.mark.parametrize("delivery", ["status", "stream"])
@pytest.mark.parametrize("body", [error(NOT_KNOWN_TO_OPENCODE).body, ""], ids=["unknown wording", "no wording"])
def test_an_overflow_that_opencode_does_not_know_is_survived_too(opencode, body, delivery):
    session = outgrow(opencode.session("mock/input-40k" if body else "mock/1m"), Failure(body, delivery=delivery))

    assert session.outcomes == ["succeeded"]
    assert not session.script.queue
    slash(session, "auto reset")


@pytest.mark.parametrize("message", OTHERS)
def test_any_other_error_is_shown_at_once_and_changes_nothing(opencode, message):
    session = opencode.session().work(6, output_chars=8000)
    before = session.requests[-1]
    session.fail(error(message)).prompt("Go on.")

    assert session.errors == [message]
    assert len(session.refused) == 1
    assert session.next_request().extends(before)
    assert window(session) == 200_000


def test_a_trial_that_is_refused_in_the_same_way_is_taken_back(opencode):
    session = opencode.session().work(6, output_chars=8000)
    before = session.requests[-1]
    session.fail(error(VAGUE), times=None).prompt("Go on.")
    until(lambda: session.native_summaries and not session.wait().inbox())

    sizes = [len(request.raw) for request in session.requests[7:]]
    assert 2 < len(sizes) <= 5
    assert sizes[-1] < sizes[0] * 0.7
    assert session.errors[0] == VAGUE
    assert session.inject(Faults()).next_request().extends(before)
    assert (window(session), topics(session)) == (200_000, [])


def test_where_no_smaller_request_is_taken_opencode_compacts_and_the_work_resumes(opencode):
    session = opencode.session().work(6, output_chars=8000)
    respond, server = opencode.model.server.respond, opencode.model.server

    def until_compacted(incoming):
        wanted = session.native_summaries or re.search(b"MUST summarize|context summarization agent", incoming.body)
        session.inject(Faults() if wanted else Faults(failure=error(VAGUE)))
        return respond(incoming)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(server, "respond", until_compacted)
        session.work(2)
        until(lambda: not session.script.queue)

    assert "NATIVE-SUMMARY" in session.wait().requests[-1].text


def test_a_history_far_above_an_unnamed_limit_is_made_to_fit(opencode):
    session = opencode.import_history(History(150, text_chars=3000), "mock/200k")
    session.inject(Faults(real_limit=25_000, overflow=error(VAGUE))).work(3)

    assert session.outcomes == ["succeeded"]
    assert not session.script.queue


def test_no_limit_is_learnt_below_a_request_that_was_accepted(opencode):
    session = opencode.session().work(8, output_chars=20_000)
    accepted = session.requests[-1].tokens
    session.fold().fail(error("This model's maximum context length is 12000 tokens.")).work(1)

    assert session.outcomes[-1] == "succeeded"
    assert window(session) >= accepted
    assert window(opencode.session().work(1)) == 200_000


def test_one_stray_refusal_of_a_short_session_hides_nothing(opencode):
    prompt = "Explain this. " * 300
    session = opencode.session().fail(Failure("")).prompt(prompt)

    assert session.outcomes == ["succeeded"]
    assert session.requests[-1].text == prompt
    assert window(session) == 200_000


def test_a_named_limit_holds_for_other_sessions_until_it_is_reset_or_expires(fresh_opencode):
    opencode = fresh_opencode(models=[Model("mock/overstated", real_limit=30_000)])
    session = opencode.session().work(5, output_chars=24_000)
    assert window(opencode.session().work(1)) == 30_000
    assert told(session, "auto reset") == 1

    session.cli("auto", "reset")
    assert window(session) == window(opencode.session().work(1)) == 200_000

    assert window(opencode.session().work(5, output_chars=24_000)) == 30_000
    opencode.stop()
    for path in (opencode.home.state_dir / "models").iterdir():
        os.utime(path, (time.time() - 8 * 86_400,) * 2)
    opencode.start()
    until(lambda: window(opencode.session().work(1)) == 200_000)


@pytest.mark.core_set
def test_a_guessed_limit_holds_for_one_session_for_a_day(opencode):
    session = outgrow(opencode.session(), error(VAGUE))
    assert 20_000 < window(session) <= 30_000
    assert window(opencode.session().work(1)) == 200_000

    path = opencode.home.store_dir / "sessions" / f"{session.id}.json"
    state = json.loads(path.read_text())
    state["counts"]["mock/200k"]["guess"]["time"] -= 86_400
    path.write_text(json.dumps(state))
    assert window(session) == 200_000


@pytest.mark.parametrize("name", ["chat", "anthropic", "responses-ws"])
def test_where_few_images_are_allowed_the_old_ones_go(opencode, name):
    opencode.project.write("shot.png", PNG)
    session = opencode.session(wire(name).name).inject(Faults(max_images=20))
    session.queue(*[Reply(calls=(Call("read", {"path": "shot.png"}),) * 3)] * 16).prompt("Compare them.")

    assert session.outcomes == ["succeeded"]
    assert not session.script.queue
    assert len(session.refused) <= 2
    assert all(request.images >= 3 for request in session.requests[1:])
    assert window(session) == 200_000


def test_a_server_that_truncates_in_silence_is_found_out(fresh_opencode):
    opencode = fresh_opencode(models=[Model("local/large", context=131_072, prices=None)])
    session = opencode.session().inject(Faults(truncates_at=32_000)).work(40, output_chars=4000, text_chars=3000)

    assert 30_000 < window(session) <= 32_000
    assert sum(bool(request.usage.truncated) for request in session.requests) <= 4
    assert told(session, "cutting requests short") == 1
    assert finished(session)


def test_reasoning_that_the_template_drops_is_not_taken_for_truncation(opencode):
    session = opencode.session(wire("qwen").name)
    for _ in range(5):
        session.work(3, output_chars=1000, reasoning_chars=12_000)

    assert window(session) == 200_000
    assert not any("cutting" in note for note in shown(session))


def test_when_foldline_is_switched_off_an_overflow_still_ends_in_opencodes_compaction(opencode):
    opencode.configure({"enabled": False})
    session = outgrow(opencode.session(), error(VAGUE))

    assert session.outcomes == ["succeeded"]
    assert session.native_summaries
    assert not session.script.queue


def test_a_pruned_session_carries_on_when_the_package_is_gone(fresh_opencode):
    opencode = fresh_opencode()
    sessions = [folded(opencode, "parser", model=model) for model in ("mock/60k", "mock/overstated")]
    for session in sessions:
        assert STUB in session.work(50, output_chars=6000).requests[-1].outputs
    opencode.stop()
    bridge = opencode.home.bridge_file
    bridge.write_text(bridge.read_text().replace(json.dumps(sys.executable), json.dumps(str(bridge.parent / "gone"))))
    opencode.start()

    for session in sessions:
        seen = len(session.requests)
        assert session.work(3).outcomes[-1] == "succeeded"
        assert session.requests[seen].block_topics == ["parser"]
        assert session.native_summaries
        assert not session.script.queue


def test_an_overflow_is_survived_where_opencodes_verdict_cannot_be_had(fresh_opencode):
    opencode = fresh_opencode(start=False)
    bridge = opencode.home.bridge_file
    bridge.write_text(bridge.read_text().replace("BUNDLED.test(path)", "false"))
    opencode.start()
    session = outgrow(opencode.session(), error(VAGUE))
    assert (session.outcomes, len(session.refused)) == (["succeeded"], 1)

    session = opencode.session().work(6, output_chars=8000)
    before = session.requests[-1]
    session.fail(error(OTHERS[0]), times=None).prompt("Go on.")
    assert session.errors == [OTHERS[0]]
    assert session.inject(Faults()).next_request().extends(before)
    assert not session.native_summaries


@pytest.mark.only_on(2, reason="test_opencode1.py hides the response from the bridge in its own way")
def test_an_overflow_that_the_bridge_does_not_see_coming_is_resumed_from(fresh_opencode):
    opencode = fresh_opencode(start=False)
    bridge = opencode.home.bridge_file
    bridge.write_text(bridge.read_text().replace("onResponse(host, event)))", "Promise.resolve()))"))
    opencode.start()
    session = outgrow(opencode.session(), error(VAGUE))

    until(lambda: not session.script.queue)
    assert session.wait().outcomes == ["failed", "succeeded"]
