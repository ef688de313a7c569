"""Each wire of the scripted model: OpenCode without Foldline is accepted, and what breaks a rule is refused."""

import json
import socket
from collections import deque
from contextlib import closing
from http.client import HTTPConnection

import pytest
from helpers import PNG
from wsproto import ConnectionType, WSConnection, events

from foldline.demo import tokens
from foldline.demo.prompt import Ask
from foldline.demo.reply import Reply, call
from foldline.demo.request import summary_of
from foldline.demo.script import marked
from tests.harness import gemini
from tests.harness.faults import Failure, Faults
from tests.harness.opencode import throwaway
from tests.harness.wires import WIRES, every_wire, wire

# One for each protocol and transport.
PROTOCOLS = ["chat", "anthropic", "responses-ws", "responses-http", "gemini", "converse"]
CLAUDES = ["anthropic", "vertex", "mantle", "alias", "converse"]
PATHS = {
    "openai": "chat/completions",
    "anthropic": "messages",
    "responses": "responses",
    "gemini": "models/{}:streamGenerateContent?alt=sse",
    "converse": "model/{}/converse-stream",
}
NO_CREDIT = '{"error": {"message": "Your credit balance is too low.", "type": "invalid_request_error"}}'
TOO_LONG = '{"error": {"message": "prompt is too long: 213462 tokens > 200000 maximum"}}'
IN_STREAM = pytest.mark.only_on(2, reason="on some wires 1.x misses an error inside a stream, and asks again at once")
HANDOFF = '<foldline-request kind="handoff">\nWrite it in <foldline-summary> tags.\n</foldline-request>'


@pytest.fixture(scope="module")
def plain():
    with throwaway(bridge=False, models=every_wire([60_000])) as opencode:
        yield opencode


@pytest.fixture(scope="module")
def recorded(plain):
    """The body of a whole request that OpenCode sent on a wire, after two steps with reasoning and two calls each."""
    raws = {}

    def body(name):
        if name not in raws:
            session = plain.session(WIRES[name].name).work(2, text_chars=20, reasoning_chars=40, parallel=2)
            raws[name] = session.requests[-1].raw
        return json.loads(raws[name])

    return body


@pytest.fixture
def send(plain, request):
    """Posts a body that OpenCode would never write. Each test has a cache of its own."""

    def post(name, body):
        model = WIRES[name]
        path = f"/{model.provider}/v1/{PATHS[model.api].format(model.real_id)}"
        headers = {"x-opencode-session-id": request.node.name, "x-scripted-model": model.name}
        with closing(HTTPConnection("127.0.0.1", plain.model.server.port)) as connection:
            connection.request("POST", path, json.dumps({"model": model.real_id, **body}), headers)
            status = connection.getresponse().status
        logged = plain.model.script(request.node.name).log[-1]
        assert status == (400 if logged.refused else 200)
        return logged

    return post


@pytest.mark.parametrize("name", WIRES)
def test_a_task_with_reasoning_parallel_calls_and_an_image_is_accepted(plain, name):
    model = wire(name, 60_000)
    steps = plain.project.steps(2, text_chars=30, reasoning_chars=40, parallel=2)
    session = plain.session(model.name).queue(*steps).prompt("Look.", files=[plain.project.write("a.png", PNG)])
    *_, previous, last = session.requests

    assert (session.outcomes, session.refused, session.rewrites) == (["succeeded"], [], [])
    assert (last.model, last.limit) == (model, 60_000)
    assert last.markers == plain.project.markers[-4:]
    assert last.reasoning == [step.reasoning for step in steps]
    assert last.images == 1
    assert last.cached == previous.tokens
    assert session.bill == pytest.approx(session.info()["cost"])
    socket_wire = model.provider == "openai" and plain.major == 2
    assert last.max_tokens == (None if socket_wire else 4096)
    assert last.websocket == last.continued == socket_wire


@pytest.mark.parametrize("name", ["responses-http", "gemini", "deepseek", "kimi"])
def test_a_model_that_must_reason_does_so_unscripted(plain, name):
    session = plain.session(WIRES[name].name).work(2)

    assert not session.refused
    assert len(session.requests[-1].reasoning) == 2


@pytest.mark.parametrize("name", ["chat", "anthropic", "responses-http", "gemini", "converse", "mistral", "deepseek"])
def test_a_long_reply_is_cut_off_at_the_cap(plain, name):
    session = plain.session(WIRES[name].name).queue(Reply("word " * 5000)).prompt("Talk.")

    assert session.messages("assistant")[0]["finish"] == "length"
    assert session.requests[0].reply.tokens == 4096


def test_the_providers_checkpoint_goes_only_to_the_model_that_made_it(plain):
    session = plain.session(WIRES["checkpoints"].name).work(2).compact()
    own = session.next_request()
    other = session.switch_model(WIRES["gemini"].name).next_request()

    assert not session.refused
    assert (own.checkpoints, len(own.markers)) == (1, 0)
    assert (other.checkpoints, len(other.markers)) == (0, 2)


@pytest.mark.only_on(2, reason="the harness switches off the built-in plugins of 1.x")
def test_copilot_is_told_who_began_each_request(plain):
    session = plain.session(WIRES["copilot"].name).work(1)

    assert [request.headers["x-initiator"] for request in session.requests] == ["user", "agent"]


@pytest.mark.parametrize("name", [*PROTOCOLS, "mistral"])
def test_a_pdf_is_sized_by_its_pages(plain, name):
    pdf = plain.project.write("a.pdf", b"%PDF-1.4\n/Type /Pages\n" + b"/Type /Page\n" * 3 + bytes(100_000))
    session = plain.session(WIRES[name].name).queue(call("read", path="a.pdf")).prompt("Read.", files=[pdf])
    first, last = session.requests

    assert (last.pdfs, last.images) == (2, 0)
    assert last.tokens - first.tokens == pytest.approx(3 * tokens.PAGE_TOKENS, abs=100)


# Rules. Each edit spoils a request that was accepted. Its history is a prompt, then twice a step and its two results.


def history(body):
    return body.get("input") or body.get("contents") or body["messages"]


def without(index):
    return lambda body: history(body).pop(index)


def items(body, kind):
    return [item for item in body["input"] if item["type"] == kind]


def without_items(*kinds):
    return lambda body: body.update(input=[item for item in body["input"] if item["type"] not in kinds])


def adding(*messages):
    return lambda body: history(body).extend(messages)


def says(role, text="Go on."):
    return {"role": role, "content": text}


def first_call(body):
    return next(part for part in body["contents"][1]["parts"] if "functionCall" in part)


def thinking(body):
    return body["messages"][1]["content"][0]


MARKED_TEXT = {"type": "text", "text": "More.", "cache_control": {"type": "ephemeral"}}
CACHE_POINT = [{"text": "More."}, {"cachePoint": {"type": "default"}}]
RULES = [
    ("responses-http", without_items("reasoning"), "'message' was provided without its required 'reasoning'"),
    ("responses-http", without_items("reasoning", "message"), "'function_call' was provided without its required"),
    ("responses-http", without_items("message", "function_call", "function_call_output"), "required following item"),
    ("responses-http", without(-1), "have none"),
    ("responses-http", lambda body: items(body, "reasoning")[0].update(encrypted_content="AAAA"), "not be verified"),
    ("responses-http", lambda body: body["input"].extend(body["input"][1:]), "Duplicate item"),
    ("responses-http", lambda body: items(body, "function_call")[0].update(call_id="c" * 65), "string too long"),
    ("responses-http", lambda body: body.update(max_output_tokens=15), "below minimum"),
    ("responses-http", adding({"type": "compaction", "encrypted_content": "AAAA"}), "not be verified"),
    ("responses-http", adding(says("user", " ")), "non-empty"),
    ("gemini", lambda body: history(body).insert(1, {"role": "model", "parts": [{"text": "Hm."}]}), "immediately"),
    ("gemini", without(0), "immediately after a user turn"),
    ("gemini", lambda body: history(body)[2]["parts"].pop(), "number of function response parts"),
    ("gemini", lambda body: first_call(body).pop("thoughtSignature"), "missing a `thought_signature`"),
    ("gemini", lambda body: first_call(body).update(thoughtSignature="AAAA"), "Corrupted"),
    ("gemini", adding({"role": "user", "parts": []}), "at least one parts field"),
    ("converse", adding({"role": "user", "content": [{"text": "Go on."}]}), "alternate"),
    ("converse", lambda body: history(body)[0]["content"].append({"text": " "}), "is blank"),
    ("converse", lambda body: history(body)[0]["content"].extend(CACHE_POINT), "Found 5"),
    ("converse", lambda body: body.pop("toolConfig"), "toolConfig"),
    ("converse", lambda body: body.update(context_management={"edits": []}), "not permitted"),
    ("converse", lambda body: thinking(body)["reasoningContent"]["reasoningText"].update(text="Other."), "signature"),
    *[(name, lambda body: thinking(body).update(thinking="Other."), "signature") for name in CLAUDES[1:-1]],
    ("openrouter", adding(says("user", [MARKED_TEXT])), "Found 5"),
    ("openrouter", lambda body: history(body)[2]["reasoning_details"][0].update(text="Other."), "signature"),
    ("deepseek", lambda body: history(body)[2].pop("reasoning_content"), "reasoning_content is missing"),
    ("kimi", lambda body: history(body)[2].pop("reasoning_content"), "reasoning_content is missing"),
    ("mistral", adding(says("user")), "'user' after role 'tool'"),
    ("mistral", lambda body: history(body)[2]["tool_calls"][0].update(id="call_1"), "length of 9"),
    ("strict", adding(says("user")), "must alternate"),
    ("strict", lambda body: history(body).insert(1, says("assistant")), "must alternate"),
    ("copilot", lambda body: history(body)[2].update(reasoning_text="Other."), "signature"),
]


@pytest.mark.parametrize(("name", "spoil", "reason"), RULES, ids=[f"{name}-{why}" for name, _, why in RULES])
@pytest.mark.only_on(2, reason="it edits bodies in the form that OpenCode 2 sends")
def test_a_request_that_breaks_a_rule_is_refused(recorded, send, name, spoil, reason):
    body = recorded(name)
    assert not send(name, body).refused
    spoil(body)

    assert reason in send(name, body).refused


def test_a_chatgpt_login_refuses_a_cap(send):
    body = {"input": [says("user")]}

    assert not send("chatgpt", body).refused
    assert send("chatgpt", {**body, "max_output_tokens": 1200}).refused == "Unsupported parameter: max_output_tokens"


def test_encrypted_reasoning_is_good_only_for_the_model_that_made_it(recorded, send):
    assert not send("responses-ws", recorded("responses-http")).refused
    assert "could not be verified" in send("checkpoints", recorded("responses-http")).refused


def test_gemini_takes_an_unsigned_call_from_an_earlier_turn_or_with_the_stand_in(recorded, send):
    body = recorded("gemini")
    first_call(body)["thoughtSignature"] = gemini.UNSIGNED
    assert not send("gemini", body).refused
    del first_call(body)["thoughtSignature"]
    body["contents"].append({"role": "user", "parts": [{"text": "Go on."}]})

    assert not send("gemini", body).refused


@pytest.mark.parametrize("name", CLAUDES)
def test_claude_drops_thinking_after_a_change_on_every_route(recorded, send, name):
    body = recorded(name)
    assert send(name, body).usage.dropped_thinking == 0
    history(body)[0]["content"][0]["text"] = "Another prompt."

    assert send(name, body).usage.dropped_thinking == 2


def test_a_websocket_continues_only_its_own_newest_response(plain):
    client, received = WSConnection(ConnectionType.CLIENT), deque()

    def exchange(event):
        connection.sendall(client.send(event))
        while not received or not getattr(received[-1], "message_finished", True):
            client.receive_data(connection.recv(1 << 16))
            received.extend(client.events())
        return received.popleft()

    with socket.create_connection(("127.0.0.1", plain.model.server.port), timeout=10) as connection:
        exchange(events.Request(host="127.0.0.1", target="/openai/v1/responses"))
        body = {"type": "response.create", "model": "gpt-5.5", "input": [], "previous_response_id": "resp_other"}
        answer = json.loads(exchange(events.TextMessage(json.dumps(body))).data)

    assert (answer["type"], answer["error"]["code"]) == ("error", "previous_response_not_found")


# Foldline's request to the model


def as_a_message(messages):
    messages.append(says("user", HANDOFF))


def on_the_last_text(messages):
    messages[-1]["content"] += f"\n\n{HANDOFF}"


def as_a_part(messages):
    messages[-1]["content"] = [{"type": "text", "text": text} for text in (messages[-1]["content"], HANDOFF)]


@pytest.mark.parametrize("place", [as_a_message, on_the_last_text, as_a_part])
@pytest.mark.parametrize("ending", [[], [says("assistant"), says("user", summary_of("parser") + "\n")]])
def test_a_request_of_foldlines_is_found_anywhere_after_the_newest_step(recorded, send, place, ending):
    body, asking = recorded("chat"), recorded("chat")
    for messages in body["messages"], asking["messages"]:
        messages.extend(map(dict, ending))
    place(asking["messages"])
    before, ask, after = send("chat", body), send("chat", asking), send("chat", body)

    assert (ask.ask, ask.ask_text) == (Ask("handoff"), HANDOFF)
    assert ask.reply.text == marked(summary_of("handoff 1"))
    assert ask.block_topics == (["parser"] if ending else [])
    assert ask.extends(before)
    assert after.extends(ask)
    assert ask.cached == pytest.approx(before.tokens, abs=1)


def test_a_tag_before_the_newest_step_asks_for_nothing(recorded, send):
    body = recorded("chat")
    body["messages"][1]["content"] += HANDOFF

    assert send("chat", body).ask is None


@pytest.mark.parametrize(("place", "whole"), [(as_a_message, False), (on_the_last_text, True)])
def test_a_user_message_costs_qwen_the_cache_of_its_turn(recorded, send, place, whole):
    body = recorded("qwen")
    before = send("qwen", body)
    place(body["messages"])

    assert (send("qwen", body).cached >= before.tokens - 1) == whole


# Faults


@pytest.mark.parametrize("name", PROTOCOLS)
@pytest.mark.parametrize(
    "overflow", [None, Failure(TOO_LONG, 413), pytest.param(Failure(TOO_LONG, delivery="stream"), marks=IN_STREAM)]
)
def test_opencode_recognises_an_overflow_however_it_is_delivered(plain, name, overflow):
    session = plain.session(WIRES[name].name).work(3, output_chars=40_000)
    session.inject(Faults(real_limit=session.requests[-1].tokens + 1000, overflow=overflow)).work(1, 20_000)
    [refused] = session.refused

    assert session.outcomes == ["succeeded", "succeeded"]
    assert len(session.native_summaries) == 1
    assert ("213462" in refused.refused) == bool(overflow)


@pytest.mark.parametrize("name", PROTOCOLS)
@pytest.mark.parametrize("delivery", ["status", pytest.param("stream", marks=IN_STREAM)])
def test_a_failure_reaches_the_user_and_is_then_used_up(plain, name, delivery):
    failure = Failure(NO_CREDIT, delivery=delivery)
    session = plain.session(WIRES[name].name).fail(failure).prompt("One.").prompt("Two.")

    assert session.outcomes == ["failed", "succeeded"]
    assert "credit balance" in session.errors[0]


def test_a_failure_with_no_body_can_last_and_spares_the_title(plain):
    session = plain.session(title=None).fail(Failure("", 404), times=None).prompt("One.").prompt("Two.")

    assert session.outcomes == ["failed", "failed"]
    assert all(request.refused for request in session.requests)
    assert not any(request.refused for request in session.titles)


def test_a_subagent_has_only_the_faults_that_it_is_given(plain):
    faults = Faults(max_images=0)
    steps = [call("read", path=str(plain.project.write("a.png", PNG)))]

    assert not plain.session().inject(faults).delegate(steps).refused
    assert "Too many images" in plain.session().inject(faults, subagents=True).delegate(steps).refused[0].refused
    assert "Too many images" in plain.session().delegate(steps, faults=faults).refused[0].refused


def test_a_server_that_truncates_reports_no_more_than_it_kept(plain):
    session = plain.session().inject(Faults(real_limit=15_000, truncates_at=15_000)).work(3, output_chars=20_000)

    assert not session.refused
    assert [request.tokens for request in session.requests[-2:]] == [15_000, 15_000]
    assert session.requests[-1].usage.truncated > 5000
