"""The quick part of `scripts/bench conformance`, and that its comparison finds what it should."""

import subprocess
import sys
from pathlib import Path

from benchmarks.conformance.plan import WIRES
from benchmarks.conformance.runner import compare
from benchmarks.conformance.scenario import Group, Scenario
from foldline.demo import binary
from tests.harness.faults import Failure, Faults
from tests.harness.script import Script

NO_CREDIT = Failure('{"error": {"message": "Your credit balance is too low."}}')


def bench(*args):
    command = [sys.executable, "-m", "benchmarks", "conformance", *args]
    env = {**binary.USER_ENV, "FOLDLINE_OPENCODE": str(binary.find())}
    return subprocess.run(command, cwd=Path(__file__).parents[1], env=env, capture_output=True, encoding="utf-8")


def test_foldline_does_no_worse_than_plain_opencode_on_any_wire():
    done = bench("--", "--quick")

    assert done.returncode == 0, done.stdout + done.stderr
    assert all(f"\n| {name} |" in done.stdout for name in WIRES)
    assert "Real sessions were skipped" in done.stdout


def test_each_line_of_a_file_of_refusals_becomes_scenarios_and_a_bad_one_is_named(tmp_path):
    file = tmp_path / "refusals.jsonl"
    file.write_text('{"kind": "other", "body": "No."}\n{"kind": "overflow", "body": ""}\n')
    listed = bench("--refusals", str(file), "--", "--list").stdout
    assert all(name in listed for name in ("error-1-http:", "overflow-2-websocket:", "overflow-2-stream-subagent:"))

    file.write_text('{"kind": "other", "body": "No."}\n[]\n')
    done = bench("--refusals", str(file))
    assert done.returncode == 1
    assert f"{file}:2 must be like" in done.stderr


# In each of these the scenario itself does the harm, on Foldline's side alone.


def fails(run):
    if run.managed:
        run.session.fail(NO_CREDIT)
    run.turn()


def wakes(run):
    run.turn()
    if run.managed:
        run.session.prompt("Nobody asked for this.")


def forgets(run):
    run.turn()
    if run.managed:
        run.session.undo()
    run.turn()


def loses_the_subagent(run):
    run.delegate(Script(faults=Faults(failure=NO_CREDIT if run.managed else None)), [])


def breaks_the_template(run):
    run.turn(run.steps(1))
    if run.managed:
        run.session.fail(NO_CREDIT).prompt("A second prompt will follow this one.")
    run.turn()


def does_not_fold(run):
    run.turn()
    run.expect("it folded", run.blocks)


def checks_nothing(run):
    run.turn()


def fails_on_both_sides(run):
    run.session.fail(NO_CREDIT)
    run.turn()
    run.expect("it failed", lambda: run.session.errors)


FAULTS = {
    fails: "turn 1 failed: Your credit balance",
    wakes: "turn 1 made an unasked request",
    forgets: "turn 1 lost an answer: request 2 has neither",
    loses_the_subagent: "the subagent lost an answer",
    breaks_the_template: "turn 2 sent an illegal request",
    does_not_fold: "not so: it folded",
    checks_nothing: "it checks nothing",
}


def test_the_comparison_finds_each_kind_of_fault_and_excuses_what_plain_opencode_does_too():
    plays = [*FAULTS, fails_on_both_sides]
    wires = {breaks_the_template: "strict"}
    scenarios = [Scenario("", Group.ANSWER, play, wires.get(play, "chat"), must_finish=False) for play in plays]
    *faulty, excused = compare(scenarios)

    for verdict, words in zip(faulty, FAULTS.values(), strict=True):
        assert words in "; ".join(verdict.faults)
    assert excused.shared
    assert not excused.faults
