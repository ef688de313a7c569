"""Living with what OpenCode itself does to a session."""

import json
import subprocess
import sys
from collections import deque
from pathlib import Path

import psutil
import pytest
from helpers import PNG, folded, slash, told, topics

from foldline.core.policy.transcript import STUB
from foldline.demo import binary
from foldline.demo.reply import Gate, Reply, call
from foldline.demo.server import until
from tests.harness.faults import Failure
from tests.harness.history import History
from tests.harness.opencode import throwaway
from tests.harness.script import Script


def test_undo_drops_the_blocks_made_after_it_and_redo_brings_them_back(opencode):
    session = folded(opencode, "parser")
    second_task = session.work(8).last_prompt
    session.fold("lexer").undo(to=second_task)
    assert topics(session) == ["parser"]

    assert topics(session.redo()) == ["parser", "lexer"]
    assert session.undo(to=second_task).next_request().block_topics == ["parser"]


@pytest.mark.parametrize("how", ["fork", "undo"])
def test_going_back_gives_exactly_the_blocks_and_prunes_of_then(opencode, how):
    session = folded(opencode, "parser").work(32, output_chars=8000)
    then = session.requests[-1]
    later = session.work(30, output_chars=8000).last_prompt
    assert 0 < then.outputs.count(STUB) < session.requests[-1].outputs.count(STUB)
    session.fold("lexer")

    request = (session.fork(before=later) if how == "fork" else session.undo(to=later)).next_request()
    assert request.block_topics == ["parser"]
    assert request.extends(then)


def test_a_fork_folds_on_its_own_and_keeps_the_policy(opencode):
    session = folded(opencode, "parser")
    slash(session, "auto threshold 99k")
    fork = session.fork().work(4).fold("lexer")

    assert fork.next_request().block_topics == ["parser", "lexer"]
    assert fork.status()["threshold"] == 99_000
    assert session.next_request().block_topics == ["parser"]


def test_a_command_never_makes_a_staged_undo_final(opencode):
    session = opencode.session().work(6).work(2)
    rows, seen = session.messages(), len(session.requests)
    session.undo()

    assert "undo is staged" in session.cli("fold", check=False).stderr
    assert "undo is staged" in slash(session, "manage")
    assert "Context:" in slash(session, "context")
    assert session.info()["revert"]
    assert session.redo().wait().messages()[: len(rows)] == rows
    assert len(session.requests) == seen


def test_compact_gives_opencode_the_managed_view_and_clears_the_blocks(opencode):
    session = folded(opencode, "parser", "lexer")
    slash(session, "context")
    seen = len(session.requests)
    session.compact()

    [summary] = session.native_summaries
    assert summary.block_topics == ["parser", "lexer"]
    assert summary.markers == opencode.project.markers[-2:]
    assert len(session.requests) == seen
    request = session.next_request()
    assert "NATIVE-SUMMARY" in request.text
    assert not request.block_topics
    assert not request.ask
    assert not session.status()["blocks"]
    assert session.status()["context_tokens"] == pytest.approx(request.tokens, rel=0.05)


def test_compact_fits_even_after_a_switch_to_a_smaller_model(opencode):
    session = folded(opencode, "parser").work(9, output_chars=30_000).switch_model("mock/32k").compact()

    assert not session.refused
    assert "«parser»" in session.native_summaries[0].text


@pytest.mark.only_on(2, reason="on 1.x the plugin switches that off")
def test_blocks_outlive_native_auto_compaction_and_the_session_says_what_to_change(opencode):
    config = opencode.home.native_config({"compaction": {"auto": True, "buffer": 30_000}})
    opencode.project.write("opencode.json", json.dumps(config))
    session = folded(opencode, "parser", model="mock/60k").work(24, output_chars=200, text_chars=6000)

    assert any(row["reason"] == "auto" for row in session.messages("compaction"))
    assert all(request.block_topics[0] == "parser" for request in session.requests[6:])
    assert told(session, '"compaction": {"auto": false}') == 1
    assert len(session.messages("compaction")) < 8
    assert not session.script.queue


@pytest.mark.only_on(2, reason="1.x has no side requests")
def test_a_side_request_carries_the_blocks(opencode):
    session = folded(opencode, "parser").work(1)
    request = session.generate("What is left?")

    assert request.extends(session.requests[-2])
    assert (request.block_topics, request.last_text) == (["parser"], "What is left?")


def test_projects_in_one_opencode_have_their_own_settings_and_share_one_engine(opencode):
    strict = opencode.home.project()
    strict.configure({"autoCompression": {"tokenThreshold": 9000}})
    sessions = [opencode.session(), opencode.session(project=strict)]
    for session in sessions:
        session.work(8, output_chars=4000, wait=False)

    assert [bool(session.wait().asks()) for session in sessions] == [False, True]
    assert len(opencode.engines()) == 1


def test_a_subagent_is_managed_on_its_own_under_default_permissions(fresh_opencode):
    opencode = fresh_opencode(allow_all=False)
    parent = opencode.session("mock/32k")
    child = parent.delegate([*opencode.project.steps(30, 2000, 3000), Reply("The answer is 42.")])

    assert child.asks("fold")
    assert child.requests[-1].block_topics
    assert not child.refused
    assert "The answer is 42." in parent.requests[-1].outputs[-1]
    assert not parent.requests[-1].block_topics


def test_after_a_restart_the_prefix_and_the_policy_are_the_same(fresh_opencode):
    opencode = fresh_opencode()
    image = opencode.project.write("shot.png", PNG)
    session = opencode.session().queue(*opencode.project.steps(6)).prompt("Match this.", files=[image]).fold("first")
    session.work(11).cli("auto", "ratio", "0.8")
    session.cli("prune")
    before = session.next_request()
    assert STUB in before.outputs
    opencode.stop()

    assert "No running OpenCode" in session.cli("fold", check=False).stderr
    assert "Queued" in session.cli("auto", "threshold", "150,000").stdout
    assert session.status()["fold_at_tokens"] == 150_000
    opencode.start()
    after = session.next_request()
    assert after.body["messages"][: len(before.body["messages"])] == before.body["messages"]
    assert after.images == 1
    assert (session.status()["ratio"], session.status()["threshold"]) == (0.8, 150_000)


def test_two_opencodes_on_one_store_run_a_command_once(fresh_opencode):
    first = fresh_opencode()
    session = first.session().work(6)
    elsewhere = session.via(first.another()).work(32, output_chars=8000)
    pruned = session.requests[-1]

    assert session.next_request().extends(pruned)
    session.fold("both")
    assert len(session.asks()) == 1
    assert elsewhere.next_request().block_topics == ["both"]


def test_without_foldline_a_folded_session_carries_on_from_its_checkpoint(fresh_opencode):
    opencode = fresh_opencode()
    session = folded(opencode, "parser", "lexer")
    opencode.home.bridge_file.unlink()
    opencode.restart()

    request = session.next_request()
    assert "compress" not in request.tools
    assert request.block_topics == ["parser", "lexer"]
    assert "Work on the lexer." in request.text
    assert request.markers == opencode.project.markers[-2:]


def test_an_exported_session_keeps_its_blocks_and_refs_in_another_store(opencode, fresh_opencode, tmp_path):
    session = folded(opencode, "parser", "lexer")
    (tmp_path / "export.json").write_text(json.dumps(session.export()))
    moved = fresh_opencode().import_file(tmp_path / "export.json")

    assert moved.next_request().block_topics == ["parser", "lexer"]
    assert "MARK00002" in moved.cli("recall", "s2.1").stdout


@pytest.mark.parametrize("opened", [True, False])
def test_a_fork_keeps_its_prunes_and_policy_when_its_parent_is_deleted(opencode, opened):
    session = opencode.session().work(14)
    session.cli("prune")
    slash(session, "auto off")
    fork = session.fork().work(1) if opened else session.fork()
    session.delete()
    until(lambda: not list(opencode.home.state_dir.rglob(f"{session.id}*")))

    assert not fork.status()["auto"]
    assert fork.cli("context").stdout.count(" pruned ") == 5


def test_a_subagent_that_is_asked_to_fold_in_its_last_step_still_answers_its_parent(opencode):
    gate, parent = Gate(), opencode.session()
    script = Script(deque([*opencode.project.steps(6), Reply("The answer is 42.", before=gate)]))
    parent.script.subagents.append(script)
    parent.queue(call("subagent", agent="explore", description="Read", prompt="Read.")).prompt("Go.", wait=False)
    with gate:
        parent.sibling(script.log[0].session).command("compress", "manage", wait=False)

    assert "The answer is 42." in parent.wait().requests[-1].outputs[-1]


# The same harness drives both versions. These tests run it on each, without Foldline.

WAKER = """
export default {
  id: "waker",
  async server({ client }) {
    const post = (url, body) => client._client.request({ method: "POST", url, body })
    return {
      config: async (config) => void (config.command = { wake: { template: "" } }),
      "command.execute.before": async ({ sessionID }) => {
        const notice = { type: "text", text: "Stored.", ignored: true, metadata: { foldline: {} } }
        await post(`/session/${sessionID}/message`, { noReply: true, parts: [notice] })
        await post("/tui/show-toast", { message: "Toasted.", variant: "info" })
        await post(`/session/${sessionID}/prompt_async`, { parts: [{ type: "text", text: "Wake.", synthetic: true }] })
        throw new Error("Answered.")
      },
    }
  },
}
"""


@pytest.fixture(scope="module", params=[1, 2], ids="opencode{}".format)
def _plain(request):
    version = None if binary.major() == request.param else {1: "1.19.5", 2: binary.VERSION}[request.param]
    with throwaway(version=version, bridge=False, config={"compaction": {"auto": False}}) as opencode:
        assert opencode.major == request.param
        yield opencode


@pytest.fixture
def plain(_plain):
    _plain.project = _plain.home.project()
    return _plain


def test_plain_tools_and_messages_have_the_same_names(plain):
    steps = call("write", path="a.txt", content="written"), call("shell", command="cat a.txt")
    session = plain.session().queue(*steps).work(1, prompt="Go.")
    last = session.requests[-1]

    assert [sent.name for sent in last.calls] == ["write", "shell", "read"]
    assert json.loads(last.calls[0].text) == {"path": "a.txt", "content": "written"}
    assert {"shell", "subagent"} <= set(last.tools)
    assert ("written" in last.outputs[1], last.markers) == (True, plain.project.markers)
    assert [message["type"] for message in session.messages()] == ["user", *["assistant"] * 4, "idle"]
    assert session.messages("user")[0]["id"] == session.last_prompt
    assert (session.last_reply, session.outcomes, session.notices) == ("Done.", ["succeeded"], [])


def test_plain_turns_are_steered_queued_interrupted_and_failed(plain):
    gate, stop = Gate(), Gate()
    session = plain.session().queue(Reply(calls=(plain.project.read(),), before=gate)).prompt("Start.", wait=False)
    with gate:
        session.queue_prompt("Queued.").prompt("Steered.", wait=False)
        assert session.has_waiting("Queued.")
        assert session.has_waiting("Steered.")
    assert [request.last_text for request in session.wait().requests] == ["Start.", "Steered.", "Queued."]

    session.queue(Reply("Late.", before=stop)).prompt("Again.", wait=False)
    with stop:
        session.interrupt()
    session.fail(Failure('{"error": {"message": "No credit."}}')).prompt("Once more.")
    assert (session.outcomes[-2:], session.errors) == (["interrupted", "failed"], ["No credit."])


def test_plain_compactions_and_exports_carry_over(plain, tmp_path):
    session = plain.session().work(2).work(1).compact()
    [compaction] = session.messages("compaction")
    assert (compaction["status"], compaction["reason"]) == ("completed", "manual")
    assert (len(session.native_summaries), len(session.messages("assistant"))) == (1, 5)

    (tmp_path / "export.json").write_text(json.dumps(session.export()))
    session.delete()
    assert "NATIVE-SUMMARY" in plain.import_file(tmp_path / "export.json", new_ids=True).next_request().text


def test_plain_imports_of_opencode_2_reach_the_model(plain):
    assert len(plain.import_history(History(120)).next_request().markers) == 120
    stored = plain.import_file(Path(__file__).parent / "formats" / "1" / "session.json")
    assert "parser" in stored.next_request().text


def test_plain_forks_and_subagents_keep_their_model(plain):
    session = plain.session("mock/60k", agent="plan").work(1)
    child = session.delegate([*plain.project.steps(1), Reply("The answer.")])

    assert session.fork().next_request().model.name == child.requests[-1].model.name == "mock/60k"
    assert (child.last_reply, child.info()["parentID"]) == ("The answer.", session.id)


def test_plain_waits_cover_a_turn_that_a_plugin_starts(plain):
    if plain.major == 2:
        pytest.skip("OpenCode 2 has a call of its own that waits")
    plain.project.write(".opencode/plugins/waker.js", WAKER)
    session = plain.session().prompt("Hello.").queue(Reply("Awake.", delay=0.5)).command("wake")

    assert (session.last_reply, session.notices) == ("Awake.", ["Stored.", "Toasted."])
    assert (session.outcomes, len(session.messages("user"))) == (["succeeded"] * 2, 1)


def test_plain_servers_end_with_a_parent_that_is_killed(plain, tmp_path):
    code = (
        "import os, pathlib, sys; from tests.harness.opencode import throwaway\n"
        "with throwaway(pathlib.Path(sys.argv[1]), version=sys.argv[2], bridge=False) as opencode:\n"
        "    print(opencode.process.pid, flush=True); os._exit(0)"
    )
    command = [sys.executable, "-c", code, tmp_path, plain.version]
    pid = int(subprocess.check_output(command, cwd=Path(__file__).parents[1], env=binary.USER_ENV))

    def ended():
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    until(ended, "the server to end")
