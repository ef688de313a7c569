from helpers import folded, shown, slash, told, topics

from foldline.core.policy.transcript import STUB
from foldline.demo.reply import Gate, Reply


def test_reports_answer_at_once_and_never_reach_the_model(opencode):
    session = folded(opencode, "parser").work(2)
    before = session.requests[-1]

    assert f"{session.status()['context_tokens']:,} of 200,000 tokens" in slash(session, "context")
    assert "This session:" in slash(session, "stats")
    assert "/compress manage" in slash(session, "help")
    assert "'nonsense' is not a /compress command" in slash(session, "nonsense")
    assert session.requests[-1] is before
    after = session.next_request("Thanks.")
    assert after.extends(before)
    assert [message.text for message in after.messages[len(before.messages) :]] == ["Done.", "Thanks."]


def test_a_report_asked_for_during_the_last_step_causes_no_further_request(opencode):
    gate, session = Gate(), opencode.session()
    session.queue(Reply("Finished.", before=gate)).prompt("Go.", wait=False)
    with gate:
        session.command("compress", "context", wait=False)
        assert "Context:" in shown(session)[-1]

    assert len(session.wait().requests) == 1


def test_auto_sets_the_sessions_policy(opencode):
    session, other = opencode.session().work(1), opencode.session().work(1)

    assert "150,000 tokens" in slash(session, "auto threshold 150k")
    assert session.status()["fold_at_tokens"] == 150_000
    assert "50% of the window" in slash(session, "auto ratio 50%")
    assert session.status()["fold_at_tokens"] == 100_000
    assert "must be above 0" in slash(session, "auto ratio 120")
    assert "is off" in slash(session, "auto off")
    assert "is off" in slash(session, "auto status")
    assert other.status()["auto"]
    slash(session, "auto reset")
    assert (session.status()["auto"], session.status()["fold_at_tokens"]) == (True, 180_000)


def test_manage_and_squash_carry_their_instruction(opencode):
    session = folded(opencode, "a", "b").work(4)
    session.command("compress", "manage keep <b>this</b>\nand this")
    assert "keep <b>this</b>\nand this" in session.requests[-1].last_text

    session.command("compress", "squash be brief")
    assert "be brief" in session.requests[-1].last_text
    assert topics(session) == ["squash 4", "fold 3"]


def test_a_session_too_short_to_fold_says_so_and_calls_no_model(opencode):
    session = opencode.session()

    assert "Nothing to fold" in slash(session, "manage")
    assert not session.requests


def test_an_edit_to_the_settings_applies_from_the_next_request(opencode):
    session = opencode.session().work(8, output_chars=4000)
    opencode.configure({"autoCompression": {"tokenThreshold": 9000}, "protectedTurns": 2, "notification": "off"})

    assert session.next_request().ask.kind == "fold"
    assert len(session.requests[-1].markers) == 1
    assert not shown(session)


def test_a_broken_settings_file_keeps_the_last_good_ones_and_is_named_once(opencode):
    opencode.configure({"tools": {"compress": {"permission": "deny"}}})
    session = opencode.session().work(1)
    opencode.configure('{\n  "enabled": true,\n  "debug" false\n}')

    assert "compress" not in session.next_request().tools
    session.next_request()
    assert told(session, "compress.jsonc:3") == 1
    assert "compress.jsonc:3" in session.status()["problems"][0]


def test_with_permission_denied_the_tools_are_gone_and_pruning_goes_on(opencode):
    opencode.configure({"tools": {"compress": {"permission": "deny"}}})
    session = opencode.session().work(40, output_chars=8000)

    assert not {"compress", "squash", "recall"} & set(session.requests[-1].tools)
    assert STUB in session.requests[-1].outputs
    assert "deny" in session.cli("fold", check=False).stderr


def test_switched_off_it_still_sends_blocks_and_calls_on_opencode_near_the_limit(opencode):
    session = folded(opencode, "parser", model="mock/32k")
    opencode.configure({"enabled": False})

    assert session.next_request().block_topics == ["parser"]
    session.work(30, output_chars=4000)
    assert session.native_summaries[0].block_topics == ["parser"]
    assert len(session.asks()) == 1
    assert not any(STUB in request.outputs for request in session.requests)
    assert not session.refused
    assert not session.script.queue


def test_commands_can_be_switched_off(opencode):
    opencode.configure({"commands": {"enabled": False}})
    session = opencode.session().work(5)

    assert "switched off" in slash(session, "manage")
    assert not session.asks()


def test_only_debug_logs_hold_conversation_text(opencode):
    def logs():
        return "".join(path.read_text() for path in (opencode.home.store_dir / "logs").glob("*"))

    opencode.configure({"dailyLog": True})
    session = folded(opencode, "secret plan")
    assert f"{session.id} cut fold" in logs()
    assert "secret" not in logs()

    opencode.configure({"debug": True})
    session.next_request()
    assert "secret plan" in logs()
