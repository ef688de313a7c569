"""Sessions that opencode-context-compress folded."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import told, topics

from tests.harness.history import History

SAMPLE = Path(__file__).parents[2] / "shared" / "legacy"


def write_state(opencode, session, state, folder="compress"):
    path = opencode.home.compress_dir.with_name(folder) / f"{session.id}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(state if isinstance(state, str) else json.dumps(state))
    return path


@pytest.mark.skipif(not SAMPLE.is_dir(), reason="the plugin's sample session is not beside this checkout")
def test_a_real_session_keeps_its_blocks_and_its_next_fold_makes_them_foldlines(opencode):
    session = opencode.import_file(SAMPLE / "session.json")
    opencode.home.compress_dir.mkdir(parents=True, exist_ok=True)
    state = Path(shutil.copy(SAMPLE / f"{session.id}.json", opencode.home.compress_dir))
    original = state.read_bytes()

    status = session.status()
    assert [block["topic"] for block in status["blocks"]] == ["Parser and lexer", "Phase 3", "Phase 4"]
    assert (status["threshold"], status["ratio"]) == (150_000, 0.8)
    request = session.next_request()
    places = [request.text.index(word) for word in ("KEEP-MERGED-01", "KEEP-PHASE-3", "KEEP-PHASE-4", "RAW-PHASE-5")]
    assert places == sorted(places)
    assert "RAW-PHASE-1" not in request.text
    assert "(request to" not in request.text
    assert {call.name for call in request.calls} == {"read"}

    session.fold("Phase 5")
    assert state.read_bytes() == original
    state.unlink()
    assert topics(session) == ["Parser and lexer", "Phase 3", "Phase 4", "Phase 5"]
    assert "KEEP-MERGED-01" in session.next_request().text
    assert not session.refused


def test_an_older_dcp_file_gives_blocks_the_users_words_and_the_policy(opencode):
    session = opencode.import_history(History(12, steps_per_turn=3))
    ids = [message["id"] for message in session.messages()]
    turn = {"triggerMessageId": ids[8], "completedMessageId": ids[9], "completedAt": "2026-01-01T00:00:00Z"}
    state = {
        "prune": {"messageIds": ids[:8], "toolIds": []},
        "compressSummaries": [
            {"anchorMessageId": ids[4], "summary": "Summary of «second»"},
            {"anchorMessageId": ids[0], "summary": "Summary of «first»"},
        ],
        "managementTurns": [{**turn, "retainedText": "Also mind the tabs."}],
        "autoCompressionEnabledOverride": False,
        "goal": {"text": "retired"},
    }
    write_state(opencode, session, state, folder="dcp")

    request = session.next_request()
    assert request.block_topics == ["first", "second"]
    assert request.markers == [f"MARK{number:05}" for number in range(8, 13)]
    assert "Also mind the tabs." in request.text
    assert "Work on part 3." not in request.text
    assert not session.status()["auto"]
    assert session.fork().next_request().extends(request)

    session.squash("b0", "b1", "both").cli("unsquash")
    assert session.wait().next_request().block_topics == ["first", "second"]


def test_of_a_turn_of_0_5_only_the_request_and_the_call_are_hidden(opencode):
    export = History(5, steps_per_turn=2).export(opencode.project, opencode.default_model)
    ids = [message["id"] for message in export["messages"]]
    old, (asked, _, done, unanswered) = ids[:3], ids[3:7]
    next(part for part in export["messages"][5]["content"] if part["type"] == "tool")["name"] = "compress"
    session = opencode.import_file(opencode.project.write("export.json", json.dumps(export)))
    completed = {"completedMessageId": done, "completedAt": "2026-01-01T00:00:00Z"}
    state = {
        "compressed": {"messageIds": old, "toolIds": []},
        "compressSummaries": [{"anchorMessageId": old[0], "messageIds": old, "summary": "Summary of «old»"}],
        "managementTurns": [
            {"triggerMessageId": asked, "cleanupVersion": 2, "source": "automatic", **completed},
            {"triggerMessageId": unanswered, "cleanupVersion": 2, "retainedText": "Mind the tabs."},
        ],
    }
    write_state(opencode, session, state)

    request = session.next_request()
    assert (request.block_topics, request.markers) == (["old"], ["MARK00003", "MARK00005"])
    assert [made.name for made in request.calls] == ["read", "read"]
    assert "Work on part" not in request.text
    assert "Mind the tabs." in request.text
    assert session.work(4).fold("new").next_request().block_topics == ["old", "new"]
    assert not session.refused


def test_the_plugins_cooldown_holds(opencode):
    session = opencode.import_history(History(12, output_chars=100, text_chars=4000))
    last = session.messages()[-1]["id"]
    state = {"autoCompressionTokenThresholdOverride": 10_000, "compressionCooldownAfterMessageId": last}
    write_state(opencode, session, state)

    assert [bool(request.ask) for request in session.work(4).requests[:4]] == [False, False, False, True]


def test_a_truncated_file_is_kept_and_reported_once(opencode):
    session = opencode.import_history(History(3))
    path = write_state(opencode, session, '{"compressSummaries": [')

    assert len(session.next_request().markers) == 3
    session.next_request()
    assert told(session, path.name) == 1
    assert path.read_text() == '{"compressSummaries": ['
