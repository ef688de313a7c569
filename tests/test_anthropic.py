from itertools import pairwise

import pytest

from foldline.core.policy.transcript import STUB
from foldline.demo.reply import call

BINDING, OLDER = "anthropic/claude-opus-5-5", "anthropic/claude-sonnet-4-5"


def thinking(session, steps=45):
    return session.work(steps, output_chars=8000, reasoning_chars=200)


def test_a_model_that_binds_thinking_is_cleared_on_the_server_behind_a_still_edge(opencode):
    session = thinking(opencode.session(BINDING).queue(call("write", path=f"{'long/' * 12}name.txt", content="x")))

    requests = session.requests
    assert not session.refused
    assert not any(STUB in request.raw.decode() or request.usage.dropped_thinking for request in requests)
    cleared = [request.usage.cleared for request in requests]
    assert 1 < len(set(cleared)) < 6
    assert cleared == sorted(cleared)
    first = next(request for request in requests if request.usage.cleared)
    assert first.usage.cleared == len(first.outputs) - 11
    assert requests[-1].outputs[0] == requests[1].outputs[0]
    assert opencode.major == 1 or "name.txt" in requests[-1].outputs[0]
    assert all(
        after.cached >= before.tokens
        for before, after in pairwise(requests)
        if after.usage.cleared == before.usage.cleared
    )
    assert session.status()["context_tokens"] == pytest.approx(requests[-1].tokens, rel=0.02)


@pytest.mark.parametrize("model", [OLDER, BINDING])
def test_a_prune_rewrites_only_from_the_anchor(opencode, model):
    session = thinking(opencode.session(model).prompt("Background: " + "context " * 8000), steps=60)

    prunes = [after for before, after in pairwise(session.requests) if after.tokens < before.tokens]
    assert len(prunes) >= 2
    assert prunes[0].cached >= session.requests[1].tokens
    assert prunes[1].cached > prunes[0].cached
    assert not session.refused


@pytest.mark.core_set
def test_an_older_model_takes_stubs_and_keeps_its_thinking_through_a_prune_and_a_fold(opencode):
    session = thinking(opencode.session(OLDER))
    last = session.requests[-1]
    assert STUB in last.outputs
    assert len(last.reasoning) == 45
    assert "context_management" not in last.body

    request = session.fold("thinking").next_request()
    signed = [part for part in request.prompt.parts if part.kind == "reasoning"]
    assert signed == [part for part in last.prompt.parts if part.kind == "reasoning"][-2:]
    assert not session.refused


def test_a_tail_loses_its_signatures_for_another_model(opencode):
    session = thinking(opencode.session(OLDER), steps=6).fold("thinking")

    assert '"signature":' not in session.switch_model(BINDING).next_request().raw.decode()
    assert not session.refused


def test_a_gateway_that_refuses_the_field_gets_stubs_and_the_turn_goes_on(opencode):
    session = thinking(opencode.session("gateway/claude-opus-5-5"))

    assert len(session.refused) == 1
    assert session.outcomes == ["succeeded"]
    assert STUB in session.requests[-1].outputs
    assert "context_management" not in session.requests[-1].body


def test_what_the_server_cannot_spare_is_sent_again_as_a_message(opencode):
    opencode.configure({"protectedFilePatterns": ["*_00003.txt"]})
    session = thinking(opencode.session(BINDING), steps=4)
    session.cli("pin", "s1.1")
    before = thinking(session).requests[-1]
    session.cli("restore", "s2.1")

    request = session.next_request()
    copies = [message.text for message in request.messages if message.role == "user" and "repeated" in message.text]
    assert [sum(f"MARK0000{number}" in copy for copy in copies) for number in (1, 2, 3, 4)] == [1, 1, 1, 0]
    assert request.cached >= before.tokens
    assert not any(request.usage.dropped_thinking for request in session.requests)


AUTH_PLUGIN = """
export default { id: "auth", async setup(ctx) {
  await ctx.session.hook("http.request", async (event) => {
    const body = await event.request.clone().json()
    const edit = { type: "clear_tool_uses_20250919", trigger: { type: "input_tokens", value: 900000 } }
    if (event.request.headers.has("x-opencode-tool-clearing") || !body.context_management) {
      body.context_management = { edits: [...(body.context_management?.edits ?? []), edit] }
    }
    const headers = new Headers(event.request.headers)
    headers.append("anthropic-beta", "oauth-2025-04-20,context-management-2025-06-27")
    event.request = new Request(event.request, { headers, body: JSON.stringify(body) })
  })
} }
"""


@pytest.mark.only_on(2, reason="the plugin uses its HTTP hook")
def test_beside_a_plugin_that_clears_too_nothing_is_cleared_twice(fresh_opencode):
    opencode = fresh_opencode(start=False)
    (opencode.home.bridge_file.parent / "auth.js").write_text(AUTH_PLUGIN)
    opencode.start()
    last = thinking(opencode.session(BINDING)).requests[-1]

    assert len(last.body["context_management"]["edits"]) == 1
    assert last.usage.cleared
    assert "oauth-2025-04-20" in last.headers["anthropic-beta"]
