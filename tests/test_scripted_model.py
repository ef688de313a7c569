"""The harness itself, on the real OpenCode without Foldline."""

import base64
import json
import random
import subprocess
import sys
from dataclasses import replace
from http.client import HTTPConnection

import psutil
import pytest

from foldline.demo import tokens
from foldline.demo.prompt import Ask
from foldline.demo.reply import Gate, Reply
from foldline.demo.server import until
from tests.harness import anthropic
from tests.harness.history import IMPORT_LIMIT, History
from tests.harness.opencode import throwaway
from tests.harness.provider import ScriptedModel
from tests.harness.script import ignore

OPUS, SONNET = "anthropic/claude-opus-5-5", "anthropic/claude-sonnet-4-5"


@pytest.fixture(scope="module")
def plain():
    with throwaway(bridge=False, allow_all=False, config={"compaction": {"auto": False}}) as opencode:
        yield opencode


@pytest.mark.parametrize("model", ["mock/200k", OPUS, SONNET])
def test_a_task_reuses_its_prefix_and_is_billed_as_opencode_bills_it(plain, model):
    session = plain.session(model).work(steps=3, output_chars=4000, text_chars=80, reasoning_chars=60, parallel=2)
    *_, previous, last = session.requests

    assert session.outcomes == ["succeeded"]
    assert last.markers == plain.project.markers[-6:]
    assert [len(output) for output in last.outputs] == pytest.approx([4000] * 6, rel=0.03)
    assert len(last.reasoning) == 3
    assert session.rewrites == []
    assert (last.cached, last.written) == (previous.tokens, last.tokens - previous.tokens)
    assert session.bill == pytest.approx(session.info()["cost"])
    assert session.evict_cache().next_request().cached == 0


def test_an_oversized_request_is_refused_at_the_real_limit(plain):
    session = plain.session("mock/overstated").work(steps=1, output_chars=45_000, parallel=6)

    assert session.outcomes == ["failed"]
    assert "maximum context length is 60000" in session.errors[0]
    assert session.refused[0].tokens > 60_000


def test_titles_and_native_summaries_take_nothing_from_the_task(plain):
    session = plain.session(title=None).work(steps=2).queue(Reply("Next in line.")).compact()
    request = session.next_request()

    assert "NATIVE-SUMMARY" in request.text
    assert request.reply.text == "Next in line."
    assert len(session.native_summaries) == len(until(lambda: session.titles)) == 1


def test_undo_redo_fork_and_switches_show_in_the_next_request(plain):
    session = plain.session().prompt("first").prompt("second")
    second = session.last_prompt

    assert "second" not in session.fork(before=second).next_request().text
    assert "second" in session.undo().redo().next_request().text
    assert "second" not in session.undo(to=second).next_request().text
    assert session.switch_model(SONNET).switch_agent("plan").next_request().model.name == SONNET
    assert session.info()["agent"] == "plan"


def test_a_gate_holds_a_step_while_the_user_steers(plain):
    gate = Gate()
    session = plain.session().queue(replace(plain.project.steps(1)[0], before=gate)).prompt("Start.", wait=False)
    with gate:
        session.prompt("Steered.", wait=False)
        assert len(session.inbox()) == 1

    assert session.wait().requests[-1].last_text == "Steered."


def test_a_subagent_has_a_task_of_its_own(plain):
    parent = plain.session()
    child = parent.delegate([*plain.project.steps(2), Reply("The answer.")])

    assert len(child.requests[-1].markers) == 2
    assert "The answer." in parent.requests[-1].last_text


def test_a_request_of_foldlines_is_answered_beside_the_task(plain):
    session = plain.session().queue(Reply("The task."))
    handoff = session.next_request('<foldline-request kind="handoff">')
    ignored = session.on(squash=ignore).next_request('<foldline-request kind="squash" from="b1" to="b2">')

    assert (handoff.ask, ignored.ask) == (Ask("handoff"), Ask("squash", "b1", "b2"))
    assert ignored.block_topics == ["handoff 1"]
    assert ignored.reply.text == "The task."


def test_an_imported_history_reaches_the_model(plain):
    steps = IMPORT_LIMIT + 100
    request = plain.import_history(History(steps, output_chars=20), "mock/1m").next_request()

    assert not request.refused
    assert request.markers == sorted(set(request.markers))
    assert len(request.markers) == steps
    assert request.last_text == "Go on."


@pytest.mark.only_on(2, reason="1.x has no such plugins")
def test_opencode_looks_for_no_other_model_server(plain):
    plugins = until(lambda: [plugin["id"] for plugin in plain.api("GET", "plugin")])

    assert not {"lmstudio", "ollama", "vllm"} & {name.removeprefix("opencode.provider.") for name in plugins}


def test_a_process_in_the_home_cannot_reach_the_network(plain):
    fetch = "import urllib.request; urllib.request.urlopen('https://example.invalid')"
    done = subprocess.run([sys.executable, "-c", fetch], env=plain.home.env, capture_output=True, text=True)

    assert "403" in done.stderr
    assert plain.model.server.blocked == ["example.invalid:443"]


def test_a_session_outlives_its_processes_and_none_is_left():
    with throwaway(bridge=False) as opencode:
        session = opencode.session().work(steps=1)
        opencode.kill()
        opencode.model.restart()
        opencode.start()
        assert session.next_request().cached == 0
        other = opencode.another()
        assert session.via(other).next_request().cached > 0
        assert session.rewrites == []
        pids = [opencode.process.pid, other.process.pid]

    assert not any(map(psutil.pid_exists, pids))
    assert not opencode.home.root.exists()


def test_dense_text_costs_more_tokens_than_prose():
    noise = random.Random(0).randbytes(3000)

    assert tokens.count("word " * 800) == 1000
    assert tokens.count(noise.hex()[:4000]) > 2000
    assert tokens.count(base64.b64encode(noise).decode()) > 2500
    assert tokens.count("漢字" * 2000) > 4000


# OpenCode never breaks the provider's rules by itself, so these requests are written out.

MARK = {"cache_control": {"type": "ephemeral"}}


@pytest.fixture
def send():
    with ScriptedModel() as model:

        def post(messages, name=SONNET, beta=anthropic.CLEARING_BETA, **fields):
            provider, _, model_id = name.partition("/")
            body = {"model": model_id, "tools": [{"name": "read"}], "messages": messages, **fields}
            connection = HTTPConnection("127.0.0.1", model.server.port)
            connection.request("POST", f"/{provider}/v1/messages", json.dumps(body), {"anthropic-beta": beta})
            post.answer = connection.getresponse().read().decode()
            connection.close()
            return model.log[-1]

        yield post


def user(text, **extra):
    return {"role": "user", "content": [{"type": "text", "text": text, **extra}]}


def step(number, output="output " * 50, tool="read"):
    return [
        {"role": "assistant", "content": [{"type": "tool_use", "id": f"c{number}", "name": tool, "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": f"c{number}", "content": output}]},
    ]


@pytest.mark.parametrize(
    ("messages", "reason"),
    [
        ([user("a"), step(1)[0], user("b")], "have none: c1"),
        ([user("a"), step(1)[1]], "answers no call"),
        ([user("a"), {"role": "assistant", "content": "b"}], "must end with a user message"),
        ([user(" ")], "non-empty"),
        ([user("a", **MARK)] * 5, "Found 5"),
    ],
)
def test_an_illegal_request_is_refused(send, messages, reason):
    assert reason in send(messages).refused


def test_a_marker_finds_only_an_entry_written_within_twenty_blocks(send):
    first = send([user("a"), user("b", **MARK)])

    assert send([user("a"), user("changed", **MARK)]).cached == 0
    assert send([user("a"), user("b"), *[user("c")] * 19, user("d", **MARK)]).cached == 0
    assert send([user("a"), user("b"), *[user("c")] * 18, user("d", **MARK)]).cached == first.tokens


def test_thinking_is_verified_and_bound_to_its_history(plain, send):
    sent = plain.session(OPUS).work(steps=2, reasoning_chars=40).requests[-1].body["messages"]
    prompt, first, first_result, second, second_result = sent
    thinking, call = first["content"]
    stubbed = {"role": "user", "content": [{**first_result["content"][0], "content": "stub"}]}
    changed = [prompt, first, stubbed, second, second_result]
    tampered = {**first, "content": [{**thinking, "thinking": "other"}, call]}
    detached = {**second, "content": [thinking, second["content"][1]]}

    assert send(sent, OPUS).usage.dropped_thinking == 0
    assert send(changed, OPUS).usage.dropped_thinking == 1
    assert "signature" in send(sent, SONNET).refused
    assert "signature" in send([prompt, tampered, first_result], OPUS).refused
    assert "must remain" in send([prompt, detached, second_result], OPUS).refused


def test_an_older_model_keeps_its_thinking_after_a_change(plain, send):
    _, *steps = plain.session(SONNET).work(steps=2, reasoning_chars=40).requests[-1].body["messages"]
    request = send([user("Another prompt."), *steps])

    assert (request.refused, request.usage.dropped_thinking) == (None, 0)


def test_the_server_clears_the_oldest_results_that_count(send):
    messages = [user("a"), *step(1), *step(2), *step(3), *step(4, tool="edit"), *step(5, output="tiny")]

    def clearing(trigger=1):
        edit = {
            "type": anthropic.CLEARING_EDIT,
            "trigger": {"type": "input_tokens", "value": trigger},
            "keep": {"type": "tool_uses", "value": 1},
            "exclude_tools": ["edit"],
        }
        return {"context_management": {"edits": [edit]}}

    whole = send(messages, **clearing(trigger=10_000))
    cleared = send(messages, **clearing())

    assert (whole.usage.cleared, cleared.usage.cleared) == (0, 2)
    assert cleared.tokens == whole.tokens - cleared.usage.cleared_tokens < whole.tokens
    assert '"cleared_tool_uses": 2' in send.answer
    assert "not permitted" in send(messages, beta="", **clearing()).refused
    assert "not permitted" in send(messages, "gateway/claude-opus-5-5", **clearing()).refused
