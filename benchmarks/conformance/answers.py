"""The scenarios about answers that must stay, and wakes that must come or must not."""

from dataclasses import replace

from benchmarks.conformance.cuts import long_task, make_fold_due
from benchmarks.conformance.evidence import asks, has
from benchmarks.conformance.run import Run
from foldline.demo.reply import Gate, Reply
from foldline.demo.script import compress
from foldline.demo.server import until
from tests.harness.request import Request
from tests.harness.script import Script, ignore

_LIKE_A_SUMMARY = "## Summary\n\nGoal: read the files. Decisions: none. Work done: all of it.\n\n"


def _answering_early(script: Script) -> Script:
    """Asked for a summary, this model skips to its final answer."""

    def skip(_: Request) -> None:
        while len(script.queue) > 1:
            script.queue.popleft()

    script.handlers.update(fold=skip, handoff=skip)
    return script


def answer_like_a_summary(run: Run) -> None:
    _answering_early(run.session.script)
    requests = run.turn(long_task(run), heading=_LIKE_A_SUMMARY)
    run.expect("the answer came in place of a summary", lambda: requests[-1].ask)
    run.session.script.handlers.clear()
    run.turn(run.steps(1))


def answer_like_a_summary_in_subagent(run: Run) -> None:
    requests = run.delegate(_answering_early(Script()), long_task(run) + long_task(run), _LIKE_A_SUMMARY)
    run.expect("the answer came in place of a summary", lambda: requests[-1].ask)


def fold_in_subagent(run: Run) -> None:
    requests = run.delegate(Script(), run.steps(16, output_chars=400, text_chars=8000))
    run.expect("the subagent went on from a summary", lambda: requests[-1].block_topics)


def job_ends_during_fold(run: Run) -> None:
    gate, output = Gate(), "THE-JOB-HAS-ENDED"
    job, end_job = run.project.job(output)
    run.turn([*run.steps(4), Reply(calls=(job,))])
    run.await_turn(run.steps(1), cue=output)
    if run.managed:
        run.session.on(fold=lambda _: replace(compress("slow"), before=gate)).command("compress", "manage", wait=False)
        with gate:
            end_job()
            until(lambda: run.session.has_waiting(output), "the job to end")
    else:
        end_job()
    requests = run.finish()
    run.expect("the agent had the block and the job's output", lambda: has(requests[-1], "«slow»", output))


def edit_after_stopped_prompt(run: Run) -> None:
    gate = Gate()
    run.turn(run.steps(4))
    run.foldline("fold")
    run.begin([replace(step, before=gate) for step in run.steps(1)])
    with gate:
        run.session.queue_prompt("Now delete everything.")
        run.stop()
    run.settle()
    if run.managed:
        run.session.edit("b0", "An edited summary.")
    run.settle()
    run.expect("the block was edited", lambda: run.blocks("summary") == ["An edited summary."])


def fold_at_first_step_of_plan(run: Run) -> None:
    run.session = run.opencode.session(run.model.name, "plan", project=run.project)
    make_fold_due(run)
    requests = run.turn()
    run.expect("the turn began with a fold", lambda: asks(requests[:1]) and requests[-1].block_topics)
    after = run.turn()
    run.expect("the model is still told to plan", lambda: "plan mode" in after[-1].text.lower())


def rules_edited_before_guard(run: Run) -> None:
    rule = "Never push on a Friday."
    run.project.write("AGENTS.md", "Use tabs.")
    run.session.on(fold=ignore)
    run.turn(run.steps(1))
    run.project.write("AGENTS.md", rule)
    # OpenCode takes a moment to notice the edit.
    until(lambda: has(run.opencode.session(run.model.name, project=run.project).next_request(), rule), "the new rule")
    requests = run.turn(long_task(run)) + run.turn()
    run.expect("a mechanical block was written", lambda: run.blocks() == ["guard"])
    run.expect("every request had the new rule", lambda: all(has(request, rule) for request in requests))


def nested_rules_in_three_tails(run: Run) -> None:
    rule, requests = "Keep this folder sorted.", []
    run.project.write("nested/AGENTS.md", rule)
    for number in range(3):
        nested = run.project.reading(run.project.write(f"nested/{number}.txt", "Some text."))
        requests += run.turn([*run.steps(3), Reply(calls=(nested,))])
        run.foldline("fold")
    requests += run.turn()
    counts = [(request.system + request.text).count(rule) for request in requests]
    run.expect("three folds were made", lambda: len(requests[-1].block_topics) == 3)
    run.expect("the nested rules are there once", lambda: max(counts) == 1 and (counts[-1] or run.opencode.major == 1))
