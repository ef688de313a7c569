"""No answer is lost, no input is held back, and nothing that the user stopped is let through."""

import sys
from functools import partial

import pytest
from helpers import finished, folded, topics

from foldline.demo.reply import Gate, Reply, call
from foldline.demo.request import summary_of
from foldline.demo.script import compress, marked
from foldline.demo.server import until
from tests.harness.script import ignore

REPORT = "## Summary\nGoal: met. Standing rules: kept. Work done: all. See `compress` and <foldline-summary>."


def report(_):
    return Reply(REPORT)


@pytest.fixture(params=["fold", "handoff"])
def nearly_full(request, opencode):
    """A summary is asked for at the seventh step or so."""
    local = {"models": ["*"] if request.param == "handoff" else []}
    opencode.configure({"autoCompression": {"tokenThreshold": 12_000}, "localModels": local})
    return opencode.session().on(fold=report, handoff=report)


def test_an_answer_given_in_place_of_a_summary_stays_and_nothing_wakes(nearly_full):
    session = nearly_full.work(9, output_chars=4000)

    assert session.requests[-1] is session.asks()[0]
    assert session.outcomes == ["succeeded"]
    session.script.queue.clear()
    assert REPORT in session.on(fold=ignore, handoff=ignore).next_request().text
    assert not topics(session)


def test_a_subagents_answer_given_in_place_of_a_summary_reaches_its_parent(opencode, nearly_full):
    child = nearly_full.delegate(opencode.project.steps(12, 4000), fold=report, handoff=report)

    assert len(child.asks()) == 1
    assert REPORT in nearly_full.requests[-1].outputs[-1]


def test_an_answer_stays_though_a_report_is_asked_for_during_its_step(nearly_full):
    gate = Gate()
    gated = Reply(REPORT, before=gate)
    session = nearly_full.on(fold=lambda _: gated, handoff=lambda _: gated).work(9, output_chars=4000, wait=False)
    with gate:
        session.command("compress", "context", wait=False)

    assert session.wait().requests[-1] is session.asks()[0]
    assert REPORT in session.on(fold=ignore, handoff=ignore).next_request().text


def test_an_empty_reply_does_not_end_the_task(nearly_full):
    assert finished(nearly_full.on(fold=lambda _: Reply(""), handoff=lambda _: Reply("")).work(9, output_chars=4000))


def test_what_the_model_says_beside_its_summary_stays(opencode):
    session = opencode.session().work(6).on(fold=lambda _: Reply("The port is 8443.", compress("ports").calls)).fold()

    assert session.next_request().text.count("The port is 8443.") == 1
    assert not session.refused


def background_job(opencode, session):
    """Starts one, and returns what ends it."""
    flag = opencode.project.path / "flag"
    waits = opencode.project.write(
        "job.py", "import os, time\nwhile not os.path.exists('flag'): time.sleep(0.02)\nprint('BUILT')"
    )
    session.queue(call("shell", command=f'"{sys.executable}" "{waits}"', background=True)).prompt("Build it.")
    return flag.touch


@pytest.mark.parametrize("kind", ["fold", "handoff"])
@pytest.mark.only_on(2, reason="1.x has no background jobs")
def test_a_background_job_that_ends_during_an_idle_fold_is_reacted_to(opencode, kind):
    opencode.configure({"localModels": {"models": ["*"] if kind == "handoff" else []}})
    gate, session = Gate(), opencode.session().work(6)
    end_job = background_job(opencode, session)
    summary = (
        Reply(calls=compress("slow").calls, before=gate)
        if kind == "fold"
        else Reply(marked(summary_of("slow")), before=gate)
    )
    session.on(**{kind: lambda _: summary}).command("compress", "manage", wait=False)
    with gate:
        end_job()
        until(lambda: any("BUILT" in item["payload"]["text"] for item in session.inbox()))
        session.queue(call("write", path="reacted.txt", content="x"))

    until((opencode.project.path / "reacted.txt").exists)
    assert session.wait().requests[-1].block_topics == ["slow"]
    assert "BUILT" in session.requests[-1].text


DELIVERIES = [pytest.param("queue", marks=pytest.mark.only_on(2, reason="1.x has no queue")), "steer"]


def stop_with_a_prompt_waiting(session, delivery):
    gate = Gate()
    session.queue(Reply("Slow.", before=gate)).prompt("Think.", wait=False)
    with gate:
        send = session.queue_prompt if delivery == "queue" else partial(session.prompt, wait=False)
        send("Delete it all.")
        session.interrupt()
    return len(session.requests)


@pytest.fixture
def edit(opencode, monkeypatch):
    editor = opencode.project.write("editor.py", "import sys; open(sys.argv[1], 'a').write(' EDITED')")
    monkeypatch.setitem(opencode.home.env, "EDITOR", f'"{sys.executable}" "{editor}"')
    return lambda session: session.cli("edit", "b0")


@pytest.mark.parametrize("delivery", DELIVERIES)
def test_an_edit_does_not_run_a_prompt_that_the_user_stopped(opencode, edit, delivery):
    session = folded(opencode, "parser")
    seen = stop_with_a_prompt_waiting(session, delivery)
    edit(session)

    assert len(session.wait().requests) == seen
    session.prompt("Go on.")
    assert "EDITED" in session.requests[-1].text
    assert "Delete it all." in session.requests[-1].text  # as without the edit: it comes along with the next prompt


@pytest.mark.parametrize("delivery", DELIVERIES)
def test_a_fold_does_not_show_the_model_a_prompt_that_the_user_stopped(opencode, delivery):
    session = opencode.session().work(6)
    seen = stop_with_a_prompt_waiting(session, delivery)

    [ask] = session.fold("stopped").requests[seen:]
    assert "Delete it all." not in ask.text
    assert topics(session) == ["stopped"]


def test_a_prompt_queued_during_an_idle_fold_is_answered_with_no_other_request(opencode):
    gate, session = Gate(), opencode.session().work(6)
    session.on(fold=lambda _: Reply(calls=compress("slow").calls, before=gate)).command(
        "compress", "manage", wait=False
    )
    with gate:
        seen = len(session.requests)
        session.queue_prompt("Then the docs.")
    until(lambda: session.requests[seen:])

    assert [request.last_text for request in session.wait().requests[seen:]] == ["Then the docs."]


@pytest.mark.parametrize("when", ["first step", "mid-turn", "idle", "guard"])
def test_a_cut_in_plan_mode_leads_to_one_answer_and_one_reminder(opencode, when):
    session = opencode.session("mock/32k", agent="plan").work(6, output_chars=100, text_chars=4000)
    if when == "idle":
        session.fold()
    elif when == "guard":
        session.cli("auto", "off")
    else:
        session.cli("auto", "threshold", "11000" if when == "first step" else "14000")
    for steps in (0 if when in ("first step", "idle") else 18, 0):
        session.work(steps, output_chars=100, text_chars=4000)

    assert topics(session)
    assert sum(not request.called for request in session.requests) == 3
    reminder = "You are in Plan mode" if opencode.major == 2 else "# Plan Mode"
    assert all(request.text.count(reminder) == 1 for request in session.requests)
    assert finished(session)


def test_an_edited_rule_is_in_every_request_through_the_guards_cuts(opencode):
    opencode.project.write("AGENTS.md", "Rule one.")
    session = opencode.session("mock/32k").on(fold=ignore).work(2)
    opencode.project.write("AGENTS.md", "Never push.")
    until(lambda: "Never push." in opencode.session().next_request().system)
    seen = len(session.requests)
    session.work(30, output_chars=100, text_chars=5000)

    assert topics(session)
    assert all("Never push." in request.system + request.text for request in session.requests[seen:])
    assert "Rule one." not in session.requests[-1].system + session.requests[-1].text


def test_a_nested_rule_in_the_tail_of_three_folds_is_there_once(opencode):
    opencode.project.write("lib/AGENTS.md", "NESTED RULE")
    opencode.project.write("lib/a.txt", "a")
    session = opencode.session().work(4)
    for _ in range(3):
        session.queue(call("read", path="lib/a.txt")).prompt("Read it.").fold()
    session.next_request()

    counts = [request.text.count("NESTED RULE") for request in session.requests[6:]]
    # On 1.x a rule is part of an output. OpenCode gives it again with the next read, as after its own compaction.
    assert set(counts) == ({1} if opencode.major == 2 else {0, 1})


@pytest.mark.parametrize("cut", ["handoff", "fold"])
def test_an_edit_is_in_a_fork_and_an_export_made_next(opencode, edit, cut):
    opencode.configure({"localModels": {"models": ["*"] if cut == "handoff" else []}})
    session = opencode.session().work(6).fold()
    seen = len(session.requests)
    edit(session)

    assert session.messages("compaction")[-1]["metadata"]["foldline"]["blocks"][0]["summary"].endswith("EDITED")
    assert "EDITED" in session.fork().next_request().text
    assert len(session.wait().requests) == seen


def test_an_edit_during_a_step_is_confirmed_only_once_the_session_has_it(opencode, edit):
    session = folded(opencode, "parser")
    session.queue(Reply(calls=(opencode.project.read(),), delay=1.5)).prompt("Go.", wait=False)
    until(lambda: not session.script.queue)

    assert "Edited b0" in edit(session).stdout
    assert "EDITED" in str(session.messages("compaction")[-1])
    assert finished(session.wait())
