"""What Foldline sends is legal on each wire, and keeps what that wire needs kept."""

import json
from dataclasses import replace

import pytest
from helpers import finished, folded, topics

from foldline.core.policy.transcript import STUB
from foldline.demo.catalog import Model
from foldline.demo.reply import Gate, Reply, call
from foldline.demo.request import summary_of
from foldline.demo.script import compress, marked
from tests.harness.history import History
from tests.harness.script import ignore
from tests.harness.wires import wire


def folding_task(opencode, name, window=32_000, **options):
    return opencode.session(wire(name, window).name).work(14, output_chars=1000, text_chars=7000, **options)


def test_no_cap_is_sent_where_opencode_sends_none(opencode):
    session = folding_task(opencode, "chatgpt")
    side = session.generate("What is left?")
    opencode.configure({"localModels": {"models": ["openai/*"]}})
    session.work(2).fold().compact()

    assert finished(session)
    assert session.asks("fold")
    assert session.asks("handoff")
    assert {request.max_tokens for request in (side, *session.script.log)} == {None}


@pytest.mark.only_on(2, reason="1.x has no WebSocket")
def test_a_websocket_goes_on_continuing_between_changes(opencode):
    requests = opencode.session(wire("responses-ws").name).work(8).requests

    assert all(request.continued for request in requests[1:])


@pytest.mark.parametrize("name", ["strict", "mistral"])
@pytest.mark.parametrize("local", [False, True], ids=["fold", "handoff"])
def test_a_template_that_needs_turns_to_alternate_takes_everything(opencode, name, local):
    opencode.configure({"localModels": {"models": ["*"] if local else []}})
    session, gate = folding_task(opencode, name), Gate()
    session.queue(Reply(calls=(opencode.project.read(),), before=gate)).work(1, wait=False)
    with gate:
        session.cli("pin", "s1.1")
    session.wait().work(4).fold().cli("pin", "u1")
    session.on(fold=lambda _: compress("x", " "), handoff=lambda _: Reply("No.")).work(4).cli("fold", check=False)

    assert "MARK00001" in session.wait().next_request().markers
    assert finished(session)
    assert topics(session)


@pytest.mark.parametrize("name", ["strict", "mistral", "converse", "gemini", "copilot"])
def test_an_adopted_history_whose_turns_are_out_of_order_is_carried_on(opencode, name, tmp_path):
    export = History(12, steps_per_turn=3).export(opencode.project, "mock/200k")  # each prompt follows a result
    steps = [message for message in export["messages"] if message["type"] == "assistant"]
    for step, kind in zip(steps[3:], ("text", "text", "reasoning"), strict=False):
        step["content"] = [{"type": kind, "text": "Thinking aloud."}]
    (tmp_path / "export.json").write_text(json.dumps(export))
    session = opencode.import_file(tmp_path / "export.json", wire(name).name).work(2).work(2, prompt="And the docs.")

    assert session.outcomes == ["succeeded"] * 2
    assert len(session.refused) == (name == "strict")
    assert all(words in session.requests[-1].text for words in ("Work on part 4.", "And the docs."))


@pytest.mark.parametrize("name", ["chat", "responses-http", "anthropic"])
@pytest.mark.parametrize("chars", [40_000, 120_000])
def test_a_step_with_a_huge_input_is_whole_or_gone(opencode, name, chars):
    text = "word " * (chars // 5)
    patch = f"*** Begin Patch\n*** Add File: big.txt\n+{text}\n*** End Patch"
    writing = (
        call("patch", patchText=patch) if name == "responses-http" else call("write", path="big.txt", content=text)
    )
    session = opencode.session(wire(name, 32_000).name).on(fold=ignore)
    session.queue(*opencode.project.steps(6, 1000, 9000), writing).work(2, prompt="Write it.")

    sent = [part.text for request in session.requests for part in request.calls if part.name != "read"]
    assert finished(session)
    assert all(text in arguments for arguments in sent)
    assert bool(sent) == (chars == 40_000)
    assert not any(
        "Clipped" in part.text
        for request in session.requests
        for part in request.prompt.parts
        if part.role == "assistant"
    )
    assert "Write it." in session.requests[-1].text


@pytest.mark.parametrize("name", ["vertex", "mantle", "alias"])
def test_claude_keeps_its_thinking_through_a_prune_wherever_it_is_served(opencode, name):
    session = opencode.session(wire(name).name).work(30, output_chars=8000, reasoning_chars=200)

    assert session.requests[-1].usage.cleared
    assert not any(request.usage.dropped_thinking or STUB in request.outputs for request in session.requests)
    assert finished(session)


def test_a_model_is_not_judged_by_its_alias_and_a_signed_request_is_left_alone(fresh_opencode):
    disguised = Model("anthropic/claude-opus-5-5", model_id="glm-5", api="anthropic", gateway=True)
    keys = {"region": "us-east-1", "apiKey": None, "accessKeyId": "scripted", "secretAccessKey": "scripted"}
    opencode = fresh_opencode(models=[disguised, signed := replace(wire("mantle"), settings=keys)])

    for model in (disguised, signed):
        session = opencode.session(model.name).work(30, output_chars=8000)
        assert STUB in session.requests[-1].outputs
        assert not any(b"context_management" in request.raw for request in session.requests)
        assert finished(session)
    marked = {sum(part.marked for part in request.prompt.parts if part.kind == "call") for request in session.requests}
    assert marked == {0}


@pytest.mark.only_on(2, reason="1.x has no such provider")
def test_a_provider_that_replays_its_history_is_pruned_only_to_put_off_a_fold(fresh_opencode):
    opencode = fresh_opencode(models=[Model("mock/128k", context=128_000)], start=False)
    bridge = opencode.home.bridge_file
    # The real one needs Claude Code and its login.
    bridge.write_text(bridge.read_text().replace("@opencode/claude-agent", "@opencode/ai/providers/openai-compatible"))
    opencode.start()
    session = opencode.session().work(30, output_chars=8000)
    assert not session.rewrites

    assert len(session.work(30, output_chars=8000).rewrites) == 1
    assert not session.asks()


@pytest.mark.parametrize("folds", [True, False])
def test_a_providers_checkpoint_goes_only_to_its_own_model(opencode, folds):
    session = opencode.session(wire("checkpoints").name).work(12, output_chars=12_000).compact().work(5)
    assert session.requests[-1].checkpoints == 1
    assert session.status()["context_tokens"] == pytest.approx(session.requests[-1].tokens, rel=0.05)
    if folds:
        assert session.fold("after").next_request().checkpoints == 0

    request = session.switch_model(wire("anthropic", 32_000).name).next_request()
    assert request.checkpoints == 0
    assert ("after" in request.block_topics) == folds
    assert finished(session.work(2).switch_model(wire("checkpoints").name).work(2))


def test_a_handoff_is_asked_from_the_cache_where_a_users_message_would_change_the_turn(opencode):
    opencode.configure({"localModels": {"models": ["local/*"]}})
    session = opencode.session(wire("qwen", 60_000).name).work(22, output_chars=4000, reasoning_chars=3000)

    [ask] = session.asks("handoff")
    assert ask.cached >= 0.9 * ask.tokens
    assert finished(session)


@pytest.mark.parametrize("tail", [3, 0])
@pytest.mark.only_on(2, reason="1.x sends the header only with a real login")
def test_copilot_is_billed_once_for_each_prompt(opencode, tail):
    opencode.configure({"protectedTurns": tail})
    session = folding_task(opencode, "copilot").work(4)
    session.cli("auto", "threshold", "9000")
    session.work(1).fold()

    assert len(session.asks()) >= 3
    assert [request.headers["x-initiator"] for request in session.requests].count("user") == 3


def test_an_agent_that_does_not_get_the_tool_folds_in_text(opencode):
    talker = {"mode": "primary", "permissions": [{"action": "*", "resource": "*", "effect": "deny"}]}
    opencode.project.write("opencode.json", json.dumps(opencode.home.native_config({"agents": {"talk": talker}})))
    session = opencode.session("mock/32k", agent="talk").on(fold=lambda _: Reply(marked(summary_of("talk"))))
    for _ in range(8):
        session.queue(Reply("word " * 3000)).prompt("Say more.")

    assert "`compress`" not in session.asks()[0].ask_text
    assert not any("compress" in request.tools for request in session.requests)
    assert session.requests[-1].block_topics[0] == "talk"
    assert finished(session)


TOOLS = """
const tool = { description: "", args: {}, execute: async () => "" }
const server = async () => ({
  config: async (config) => void (config.permission = { "*": "deny", "tool_*": "allow" }),
  tool: Object.fromEntries(Array.from({ length: 127 }, (_, number) => [`tool_${number}`, tool])),
})
export default { id: "many", server, async setup(ctx) {
  if (!ctx.session) return
  await ctx.session.hook("context", (event) => {
    const others = () => Object.keys(event.tools).filter((name) => !["compress", "squash", "recall"].includes(name))
    while (others().length < 127) event.tools[`tool_${others().length}`] = event.tools.read
  })
} }
"""


def test_foldlines_tools_do_not_take_a_request_past_128(fresh_opencode):
    opencode = fresh_opencode(start=False)
    (opencode.home.bridge_file.parent / "a-many.js").write_text(TOOLS)
    opencode.start()

    assert len(opencode.session().next_request().tools) == 127


def test_an_agent_that_has_used_up_its_steps_is_not_asked_for_a_summary(opencode):
    opencode.project.write(
        "opencode.json", json.dumps(opencode.home.native_config({"agents": {"build": {"steps": 7}}}))
    )
    session = folded(opencode, "parser")
    session.cli("auto", "threshold", "11000")
    session.work(6, output_chars=100, text_chars=3200)

    assert "MAXIMUM STEPS" in session.requests[-1].last_text
