"""What only OpenCode 1.x needs: its own ways in, and what happens when one of them is shut."""

import pytest

from foldline.core.policy.transcript import STUB
from tests.harness.faults import Faults
from tests.helpers import finished, folded, topics

pytestmark = pytest.mark.only_on(1, reason="these are its own hooks")

BINDING = "anthropic/claude-opus-5-5"
# As a login plugin does: its own `fetch`, which renames the tools and then calls the global one.
LOGIN = """
const early = globalThis.fetch
export default { id: "login", server: async () => ({ config: async (config) => {
  config.provider.anthropic.options.fetch = (input, init) => {
    const headers = new Headers(init.headers)
    headers.set("authorization", "Bearer token")
    headers.set("anthropic-beta", "oauth-2025-04-20")
    return SEND(input, { ...init, headers })
  }
} }) }
"""


def beside(fresh_opencode, name, source):
    """Plugins load in the order of their names."""
    opencode = fresh_opencode(start=False)
    opencode.home.bridge_file.with_stem(name).write_text(source)
    opencode.start()
    return opencode


def undoing(change):
    """A plugin that runs after Foldline, and takes back its rewrite of a message."""
    hook = f'"chat.message": async (_, {{ message, parts }}) => {{ if (/f[01]$/.test(message.id)) {{ {change} }} }}'
    return f'export default {{ id: "undo", server: async () => ({{ {hook} }}) }}'


@pytest.mark.core_set
def test_a_login_plugins_own_fetch_gets_clearing_and_recovery(fresh_opencode):
    opencode = beside(fresh_opencode, "a", LOGIN.replace("SEND", "fetch"))
    session = opencode.session(BINDING).work(30, output_chars=8000, reasoning_chars=200)

    last = session.requests[-1]
    assert last.usage.cleared
    assert last.headers["authorization"] == "Bearer token"
    assert last.headers["anthropic-beta"].startswith("oauth-2025-04-20,context-management")
    assert not any("foldline" in name for name in last.headers)

    session.inject(Faults(real_limit=last.tokens - 8_000)).work(2)
    assert session.refused
    assert session.outcomes == ["succeeded"] * 2


def test_a_fetch_that_the_bridge_cannot_see_gets_stubs_and_a_new_turn(fresh_opencode):
    opencode = beside(fresh_opencode, "a", LOGIN.replace("SEND", "early"))
    session = opencode.session(BINDING).work(30, output_chars=8000)

    last = session.requests[-1]
    assert STUB in last.outputs
    assert "context_management" not in last.body

    session.inject(Faults(real_limit=last.tokens - 8_000)).work(2)
    assert session.refused
    assert not session.script.queue


def test_a_summary_that_opencode_does_not_take_leaves_a_checkpoint_that_foldline_keeps(fresh_opencode):
    back = "if (message.summary) message.model = { providerID: message.providerID, modelID: message.modelID }"
    change = f'{back}; message.role = "user"; message.agent = "build"; delete message.summary; parts[0].ignored = true'
    opencode = beside(fresh_opencode, "z", undoing(change))
    session = folded(opencode, "parser", "lexer")

    assert not session.messages("compaction")
    for copy in (session, session.fork()):
        request = copy.next_request()
        assert request.block_topics == ["parser", "lexer"]
        assert request.markers == opencode.project.markers[-2:]
    assert finished(session)


def test_a_message_that_cannot_be_moved_leaves_the_fold_in_force(fresh_opencode):
    opencode = beside(fresh_opencode, "z", undoing("message.time.created = Date.now()"))
    opencode.configure({"autoCompression": {"tokenThreshold": 16_000}})
    session = opencode.session().work(12, output_chars=4000)

    assert not session.messages("compaction")
    assert session.next_request().block_topics == topics(session) != []
    assert "MARK00001" not in session.requests[-1].markers
    assert finished(session)


def test_a_notice_leaves_a_staged_undo_alone(opencode):
    session = opencode.session().work(1).work(1, prompt="A wrong turn.").undo()

    assert "/compress stats" in session.command("compress", "help").notices[-1]
    assert "A wrong turn." in session.redo().next_request().text


def test_the_reminder_of_plan_mode_follows_a_fold_and_ends_with_the_mode(opencode):
    opencode.configure({"autoCompression": {"tokenThreshold": 16_000}})
    session = opencode.session(agent="plan").work(12, output_chars=4000)

    assert topics(session)
    assert all(request.text.count("# Plan Mode") == 1 for request in session.requests)
    assert "# Plan Mode" not in session.switch_agent("build").next_request().text


@pytest.mark.core_set
def test_no_config_is_changed_and_native_compaction_is_off(opencode):
    session = opencode.session("mock/32k").work(30, output_chars=4000)

    assert "compaction" not in opencode.home.config_file.read_text()
    assert not session.native_summaries
    assert finished(session)
