from foldline.core.policy.transcript import STUB
from foldline.demo.reply import call
from tests.harness.history import History


def test_a_long_task_finishes_from_one_prompt_with_prunes_and_folds(opencode):
    session = opencode.session("mock/60k").work(150, output_chars=5600, text_chars=2400, prompt="Build the parser.")

    requests = session.requests
    assert not session.refused
    assert session.outcomes == ["succeeded"]
    assert not session.script.queue
    assert len(session.asks("fold")) >= 2
    assert any(STUB in request.outputs for request in requests)
    assert len(session.rewrites) <= len(requests) / 4
    rewrites = [requests.index(request) for request in session.rewrites]
    assert not any(index + 1 in rewrites and index + 2 in rewrites for index in rewrites)
    assert all("Build the parser." in request.text for request in requests)
    assert {marker for request in requests for marker in request.markers} == set(opencode.project.markers)
    assert not session.native_summaries


def test_only_outputs_older_than_ten_steps_are_pruned_though_every_call_has_one_id(opencode):
    session = opencode.session().work(40, output_chars=8000, call_id="read:0")

    pruning = next(request for request in session.requests if STUB in request.outputs)
    assert set(pruning.outputs[:-10]) == {STUB}
    assert STUB not in pruning.outputs[-10:]


def test_results_of_edits_stay_intact(opencode):
    session = opencode.session().queue(call("write", path="a/long/enough/path/to/be/worth/pruning.txt", content="hi"))
    session.work(40, output_chars=8000)

    outputs = session.requests[-1].outputs
    assert ("pruning.txt" if opencode.major == 2 else "Wrote file") in outputs[0]
    assert outputs[1] == STUB


def test_a_request_after_an_hour_prunes_and_one_before_does_not(opencode):
    stale = opencode.import_history(History(11, output_chars=4000, text_chars=4000, idle_seconds=3700))
    warm = opencode.import_history(History(11, output_chars=4000, text_chars=4000, idle_seconds=60))

    assert stale.next_request().outputs.count(STUB) == 1
    assert STUB not in warm.next_request().outputs


def test_an_unpriced_model_is_pruned_too(opencode):
    assert STUB in opencode.session("mock/unpriced").work(40, output_chars=8000).requests[-1].outputs


def test_a_session_far_larger_than_its_reported_usage_is_adopted_pruned_and_folded(opencode):
    history = History(300, output_chars=4000, text_chars=1200, reported_tokens=900)
    session = opencode.import_history(history, "mock/60k").work(3)

    first = session.requests[0]
    assert not session.refused
    assert first.ask.kind == "fold"
    assert STUB in first.outputs
    assert first.max_tokens == 4096
    assert session.requests[-1].block_topics == ["fold 1"]


def test_protected_files_are_never_pruned(opencode):
    opencode.configure({"protectedFilePatterns": ["src/module_00002.*"]})
    last = opencode.session().work(40, output_chars=8000).requests[-1]

    assert last.outputs[0] == last.outputs[2] == STUB
    assert "MARK00002" in last.outputs[1]
