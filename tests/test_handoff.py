import pytest
from helpers import topics

from foldline.core.policy.transcript import STUB
from foldline.demo.reply import Gate, Reply
from foldline.demo.request import summary_of
from foldline.demo.script import marked

RESUME = "Carry on with the user's latest request"


def local(opencode, **options):
    opencode.configure({"localModels": {"models": ["local/*"], **options}})
    return opencode.session("local/32k")


def long_task(session, steps=22, wait=True):
    return session.work(steps, output_chars=4000, prompt="Port the parser.", wait=wait)


@pytest.mark.core_set
def test_a_handoff_is_asked_from_the_cache_then_cuts_and_resumes_once(opencode):
    session = long_task(local(opencode))

    [ask] = session.asks()
    before, after = (session.requests[session.requests.index(ask) + step] for step in (-1, 1))
    assert ask.ask.kind == "handoff"
    assert 0.62 < ask.tokens / 32_000 < 0.75
    assert ask.extends(before)
    assert ask.body["tools"] == after.body["tools"] == before.body["tools"]
    assert ask.max_tokens == 1200
    assert after.system == before.system
    assert after.block_topics == ["handoff 1"]
    assert not after.outputs
    assert "Port the parser." in after.text
    assert session.requests[-1].text.count(RESUME) == 1
    assert not any(STUB in request.outputs for request in session.requests)
    assert not session.script.queue
    assert session.outcomes == ["succeeded"]


def test_a_handoff_replaces_only_the_previous_handoff(opencode):
    session = local(opencode).switch_model("mock/200k").work(5).fold("hosted").switch_model("local/32k")

    last = 3 if opencode.major == 2 else 4  # 1.x has a larger system prompt
    assert long_task(session, 40).requests[-1].block_topics == ["hosted", f"handoff {last}"]
    assert len(topics(session)) == 2


def test_both_prompts_can_be_overridden(opencode):
    session = long_task(local(opencode, summaryPrompt="Sum it up, $5.", resumePrompt="Onward!"))

    assert "Sum it up, $5." in session.asks()[0].last_text
    assert "Onward!" in session.requests[-1].text


def test_without_auto_resume_it_stops_after_the_cut_but_a_subagent_goes_on(opencode):
    session = long_task(local(opencode, autoResume=False))
    assert session.requests[-1].ask.kind == "handoff"
    assert session.next_request().block_topics == ["handoff 1"]

    parent = opencode.session("local/32k")
    child = parent.delegate([*opencode.project.steps(26, 4000), Reply("The answer is 42.")])
    assert child.asks("handoff")
    assert "The answer is 42." in parent.requests[-1].outputs[-1]


@pytest.mark.parametrize(
    "answer",
    [
        Reply(""),
        Reply(" \n"),
        Reply("<foldline-summary>\nHalf a summ", cut_off=True),
        Reply("<foldline-request> Half a summ"),
    ],
    ids=["empty", "blank", "cut off", "an echo"],
)
def test_no_cut_is_made_from_a_bad_summary(opencode, answer):
    session = long_task(local(opencode).on(handoff=lambda _: answer))

    assert len(session.asks("handoff")) == 2
    assert not session.messages("compaction")
    assert not any("Half a summ" in request.text for request in session.requests)
    assert not session.script.queue
    assert session.outcomes == ["succeeded"]


def test_a_tool_call_in_place_of_the_summary_is_a_step_and_the_request_comes_again(opencode):
    answers = iter([Reply(calls=(opencode.project.read(),)), Reply(marked(summary_of("second try")))])
    session = long_task(local(opencode).on(handoff=lambda _: next(answers)))

    assert session.requests[-1].block_topics == ["second try"]
    assert session.requests[-1].text.count(RESUME) == 1


def test_a_model_that_only_ever_calls_tools_is_kept_inside_the_window(opencode):
    session = long_task(local(opencode).on(handoff=lambda _: None), 50)

    assert not session.refused
    assert not session.script.queue


def test_a_server_restart_and_an_evicted_cache_only_cost_prefill(opencode):
    session = long_task(local(opencode), 10)
    opencode.model.restart()
    session.evict_cache()

    assert long_task(session, 12).requests[-1].block_topics == ["handoff 1"]
    assert session.outcomes == ["succeeded"] * 2


def test_a_fold_of_an_idle_local_session_is_a_handoff_that_leaves_it_idle(opencode):
    session = long_task(local(opencode), 4).fold()

    assert session.requests[-1].ask.kind == "handoff"
    assert RESUME not in session.next_request().text


def test_an_unlisted_model_is_unaffected_and_inherits_the_cut(opencode):
    session = long_task(local(opencode)).switch_model("mock/32k")

    last = session.work(24, output_chars=200, text_chars=4000).requests[-1]
    assert last.block_topics[:2] == ["handoff 1", "fold 2"]
    assert len(session.asks("handoff")) == 1


def test_a_local_model_with_no_limit_takes_the_fallback(opencode):
    opencode.configure({"localModels": {"models": ["*"], "fallbackContextLimit": 50_000}})
    status = opencode.session("local/no-limit").work(1).status()

    assert (status["limit_tokens"], status["fold_at_tokens"], status["limit_assumed"]) == (50_000, 34_000, True)


def test_opencode_can_be_killed_at_each_stage(fresh_opencode):
    opencode, asked, resumed = fresh_opencode(), Gate(), Gate()
    session = local(opencode).on(handoff=lambda _: Reply(marked(summary_of("lost")), before=asked))
    long_task(session, wait=False)
    with asked:
        opencode.kill()
    assert not topics(session)

    session.script.queue.clear()
    session.on(handoff=lambda _: Reply(marked(summary_of("kept")))).queue(Reply("Resumed.", before=resumed))
    opencode.start()
    session.prompt("Go on.", wait=False)
    with resumed:
        opencode.kill()
    cut = session.requests[-1]
    opencode.start()

    request = session.wait().next_request()
    assert request.block_topics == ["kept"]
    assert request.text.startswith(cut.text)
    assert request.text.count(RESUME) == 1


def test_a_handoff_in_the_same_request_as_a_mechanical_block_still_cuts_and_resumes(opencode):
    session = local(opencode).switch_model("mock/200k").work(20, output_chars=200, text_chars=8000)

    last = session.switch_model("local/32k").work(2).requests[-1]
    assert last.block_topics == ["handoff 1"]
    assert not session.script.queue
    assert not session.refused


def test_a_report_asked_for_during_a_handoff_does_not_stop_the_task(opencode):
    gate = Gate()
    session = long_task(
        local(opencode).on(handoff=lambda _: Reply(marked(summary_of("slow")), before=gate)), wait=False
    )
    with gate:
        session.command("compress", "context", wait=False)

    assert not session.wait().script.queue


@pytest.mark.only_on(2, reason="1.x steers every prompt into the running turn")
def test_a_prompt_queued_during_a_handoff_does_not_displace_the_unfinished_request(opencode):
    gate = Gate()
    session = long_task(
        local(opencode).on(handoff=lambda _: Reply(marked(summary_of("slow")), before=gate)), wait=False
    )
    with gate:
        session.queue_prompt("Then the docs.")

    text = session.wait().requests[-1].text
    assert (
        text.index("«slow»") < text.index("Finish it first") < text.rindex("Port the parser.") < text.index("Then the")
    )
