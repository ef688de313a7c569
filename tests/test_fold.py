from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from helpers import PNG, folded, told, topics

from foldline.demo import binary
from foldline.demo.reply import Gate, Reply, call
from foldline.demo.request import summary_of
from foldline.demo.script import compress, marked, squash
from foldline.demo.server import until


@pytest.mark.core_set
def test_a_fold_keeps_the_latest_request_and_whole_steps_in_its_tail(opencode):
    session = opencode.session().work(6, parallel=3, prompt="Fix the lexer.").fold("lexer")

    request = session.next_request()
    assert request.block_topics == ["lexer"]
    assert request.markers == opencode.project.markers[-6:]
    assert "Fix the lexer." in request.text
    assert [call.name for call in request.calls] == ["read"] * 6
    assert "<foldline-request" not in request.raw.decode()
    assert not session.refused


def test_the_summary_is_asked_for_at_the_end_of_an_unchanged_request(opencode):
    session = opencode.session().work(6)
    before = session.requests[-1]
    session.cli("fold", "Keep", "the ticket number.")

    ask = session.requests[-1]
    assert ask.extends(before)
    assert ask.last_text.startswith('<foldline-request kind="fold">')
    assert "Keep the ticket number." in ask.last_text
    assert "Standing rules" in ask.last_text


@pytest.mark.only_on(2, reason="on 1.x the summary has the blocks")
def test_a_fold_is_a_checkpoint_with_a_one_line_summary(opencode):
    session = folded(opencode, "parser")

    [checkpoint] = session.messages("compaction")
    assert checkpoint["status"] == "completed"
    assert "\n" not in checkpoint["summary"]
    assert [block["topic"] for block in checkpoint["metadata"]["foldline"]["blocks"]] == ["parser"]
    assert "«parser»" in checkpoint["metadata"]["recent"]
    assert not session.native_summaries


def test_an_idle_session_stays_idle_after_one_request(opencode):
    session = opencode.session().work(6).queue(Reply("Shall I delete it?")).prompt("Tidy up.")
    seen = len(session.requests)
    session.queue(call("write", path="never.txt", content="x")).fold("tidy")

    assert len(session.requests) == seen + 1
    assert not (opencode.project.path / "never.txt").exists()


def test_a_waiting_agent_runs_no_other_tool_even_if_it_tries(opencode):
    session = opencode.session().work(6).on(fold=lambda _: call("write", path="never.txt", content="x"))

    done = session.cli("fold", check=False)
    assert done.returncode == 1
    assert "no usable summary in 3 attempts" in done.stderr
    assert len(session.wait().asks()) == 3
    assert not (opencode.project.path / "never.txt").exists()


def test_a_model_that_only_talks_folds_nothing_and_its_words_stay(opencode):
    session = opencode.session().work(6).on(fold=lambda _: Reply("Here is a summary."))

    assert session.cli("fold", check=False).returncode == 1
    request = session.wait().next_request()
    assert request.text.count("Here is a summary.") == len(session.asks()) == 3
    assert not any(before.role == after.role for before, after in pairwise(request.messages))
    assert not topics(session)


def test_new_instructions_reach_the_model_after_a_reply_that_was_dropped(opencode):
    opencode.project.write("AGENTS.md", "Rule one.")
    session = opencode.session().work(6).on(fold=lambda _: Reply(marked(""))).command("compress", "manage")
    opencode.project.write("AGENTS.md", "Never push.")
    until(lambda: "Never push." in opencode.session().next_request().system)

    assert "Never push." in session.next_request().raw.decode()


def test_a_fold_asked_for_in_the_middle_of_a_task_lets_it_go_on(opencode):
    gate, session = Gate(), opencode.session()
    session.queue(*opencode.project.steps(6), Reply(calls=(opencode.project.read(),), before=gate))
    session.work(3, wait=False)
    with gate:
        session.command("compress", "manage", wait=False)
    session.wait()

    assert not session.script.queue
    assert session.outcomes == ["succeeded"]
    assert session.requests[-1].block_topics == ["fold 1"]
    assert not session.refused


def test_a_fold_asked_for_during_the_last_step_still_comes(opencode):
    gate, session = Gate(), opencode.session().work(6)
    session.queue(Reply("All done.", before=gate)).prompt("Finish.", wait=False)
    with gate:
        session.command("compress", "manage", wait=False)

    assert session.wait().requests[-1].ask.kind == "fold"
    assert len(session.status()["blocks"]) == 1


def test_a_prompt_sent_during_a_fold_is_answered(opencode):
    gate, session = Gate(), opencode.session().work(6)
    session.on(fold=lambda _: Reply(calls=compress("slow").calls, before=gate)).command(
        "compress", "manage", wait=False
    )
    with gate:
        session.prompt("One more thing.", wait=False)

    last = session.wait().requests[-1]
    assert (last.last_text, last.block_topics) == ("One more thing.", ["slow"])


def test_a_fold_keeps_the_plan_agent_and_the_model(opencode):
    session = opencode.session("mock/60k", agent="plan").work(6)
    before, seen = session.info(), len(session.requests)
    session.fold("plan")

    assert len(session.requests) == seen + 1
    assert (session.info()["agent"], session.info()["model"]) == ("plan", before["model"])
    request = session.next_request()
    assert request.block_topics == ["plan"]
    assert "plan mode" in request.text.lower()


def test_an_image_in_the_latest_request_survives_a_fold(opencode):
    image = opencode.project.write("shot.png", PNG)
    session = opencode.session().queue(*opencode.project.steps(6)).prompt("Match this.", files=[image])
    assert session.requests[-1].images == 1

    assert session.fold("screenshot").next_request().images == 1
    assert session.outcomes[-1] == "succeeded"


def test_no_automatic_fold_comes_within_three_responses_but_the_users_may(opencode):
    opencode.configure({"autoCompression": {"tokenThreshold": 9000}, "protectedTurns": 1})
    session = opencode.session().work(12, output_chars=200, text_chars=14000)

    asked = [index for index, request in enumerate(session.requests) if request.ask and request.ask.kind == "fold"]
    assert len(asked) >= 3
    assert all(later - earlier > 3 for earlier, later in pairwise(asked))
    session.cli("auto", "off")
    blocks = len(session.work(2).fold("one").work(1).fold("two").status()["blocks"])
    assert blocks == len(asked) + 2


def test_a_compress_call_that_nobody_asked_for_is_honoured_outside_the_cooldown(opencode):
    session = opencode.session().queue(*opencode.project.steps(6), compress("mine"), compress("again")).prompt("Go.")

    assert session.requests[-1].block_topics == ["mine"]
    assert "only just folded" in session.requests[-1].outputs[-1]


@pytest.mark.parametrize(
    ("bad", "hint"),
    [
        (lambda _: compress("x", summary="  "), "non-empty"),
        (lambda _: call("compress", summary=5, topic="x"), "Expected string" if binary.major() == 2 else "string"),
        (lambda project: Reply(calls=(*compress("x").calls, project.read())), "alone"),
        (lambda _: compress("x", summary="long " * 20_000), "too long"),
    ],
    ids=["empty", "wrong type", "beside another call", "longer than the history"],
)
def test_a_bad_compress_call_gets_a_short_error_and_hides_nothing(opencode, bad, hint):
    opencode.configure({"autoCompression": {"tokenThreshold": 10_000}})
    session = opencode.session().on(fold=lambda _: bad(opencode.project)).work(9, output_chars=4000)

    assert len(session.asks()) == 3
    assert any(hint in output and len(output) < 400 for output in session.requests[-1].outputs)
    assert "MARK00001" in session.requests[-1].markers
    assert not session.script.queue
    assert not session.messages("compaction")


@pytest.mark.core_set
def test_a_squash_touches_blocks_only(opencode):
    session = folded(opencode, "a", "b", "c", "d").work(5)
    before = session.requests[-1]
    session.squash("b1", "b2", "b and c")

    assert (session.requests[-1].ask.first, session.requests[-1].ask.last) == ("b1", "b2")
    after = session.next_request()
    assert after.block_topics == ["a", "b and c", "d"]
    assert after.outputs == before.outputs
    assert [block["label"] for block in session.status()["blocks"]] == ["b0", "b1", "b2"]


def test_an_eighth_block_leads_to_a_squash_that_the_agent_chooses(opencode):
    session = opencode.session()
    for _ in range(8):
        session.work(4, output_chars=200).command("compress", "manage")
    assert not session.asks("squash")
    session.on(squash=lambda _: squash("b0", "b3", "early")).work(2)

    [ask] = session.asks("squash")
    assert ask.ask.first is None
    assert session.requests[-1].block_topics == ["early", "fold 5", "fold 6", "fold 7", "fold 8"]
    assert not session.script.queue


def test_long_summaries_lead_to_a_squash(opencode):
    session = opencode.session().on(fold=lambda _: compress("long", "word " * 10_500))
    session.work(4).fold().work(4).fold()

    assert session.next_request().ask.kind == "squash"


@pytest.mark.parametrize(("first", "last", "hint"), [("b0", "b7", "use b0 to b2"), ("b2", "b0", "reversed")])
def test_a_bad_range_gets_an_error_and_bounded_retries(opencode, first, last, hint):
    session = folded(opencode, "a", "b", "c").on(squash=lambda _: squash(first, last, "bad"))
    session.command("compress", "squash")

    assert len(session.asks("squash")) == 3
    assert hint in session.requests[-1].outputs[-1]
    assert topics(session) == ["a", "b", "c"]
    assert hint in session.cli("squash", first, last, check=False).stderr


def test_the_user_is_asked_first_when_permission_is_ask(opencode):
    opencode.configure({"tools": {"compress": {"permission": "ask"}}})
    session = opencode.session().work(6).command("compress", "manage", wait=False)

    [(pending, action)] = until(session.permissions)
    assert action == "compress"
    assert not session.status()["blocks"]
    session.allow(pending)
    assert len(session.wait().status()["blocks"]) == 1


@pytest.mark.only_on(2, reason="on 1.x that output is a response")
def test_the_output_of_the_users_shell_command_does_not_wake_a_waiting_agent(opencode):
    session = opencode.session().work(6).queue(Reply("Shall I overwrite it?")).prompt("Tidy up.")
    opencode.api("POST", f"session/{session.id}/shell", {"command": "echo hi"})
    until(session.inbox)
    seen = len(session.requests)

    assert len(session.command("compress", "manage").requests) == seen + 1
    assert topics(session) == ["fold 1"]


@pytest.mark.only_on(2, reason="on 1.x a skill is a prompt")
def test_a_skill_starts_work_after_an_idle_fold(opencode):
    opencode.project.write(
        ".opencode/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidy up\n---\nTIDY THE CODE"
    )
    session = folded(opencode, "parser")
    opencode.api("POST", f"experimental/session/{session.id}/skill", {"id": "tidy"})

    until(lambda: "TIDY THE CODE" in session.requests[-1].text)


@pytest.mark.core_set
def test_a_summary_written_as_marked_text_folds_and_the_task_goes_on(opencode):
    opencode.configure({"autoCompression": {"tokenThreshold": 12_000}})
    session = opencode.session().on(fold=lambda _: Reply(marked(summary_of("text")))).work(9, output_chars=4000)

    assert not session.script.queue
    assert session.outcomes == ["succeeded"]
    assert set(session.requests[-1].block_topics) == {"text"}
    assert "foldline-summary" not in session.requests[-1].text


def test_a_fold_fails_if_its_session_is_deleted(opencode):
    gate, session = Gate(), opencode.session().work(6)
    session.on(fold=lambda _: Reply("Too late.", before=gate))
    with ThreadPoolExecutor() as pool:
        folding = pool.submit(session.cli, "fold", check=False)
        with gate:
            session.delete()

    assert folding.result().returncode == 1


def test_a_fold_that_the_user_interrupts_changes_nothing_and_is_not_asked_again(opencode):
    gate, session = Gate(), opencode.session().work(6)
    session.on(fold=lambda _: Reply(calls=compress("late").calls, before=gate)).command(
        "compress", "manage", wait=False
    )
    with gate:
        session.interrupt()

    assert told(session, "the turn was interrupted") == 1
    request = session.next_request()
    assert (request.ask, request.block_topics) == (None, [])
