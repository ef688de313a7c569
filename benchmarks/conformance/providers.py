"""The scenarios about what only one provider does."""

from benchmarks.conformance.cuts import long_task
from benchmarks.conformance.evidence import asks
from benchmarks.conformance.run import Run


def fold_after_provider_checkpoint(run: Run) -> None:
    """For another provider's model, OpenCode skips the checkpoint and sends all the history, which is too much."""
    run.turn(run.steps(4, output_chars=400, text_chars=36_000))
    run.session.compact()
    own = run.turn(run.steps(4))
    run.foldline("fold")
    run.turn()
    run.session.switch_model(run.other.name)
    away = run.turn(run.steps(1))
    run.expect("the provider made a checkpoint", lambda: own[0].checkpoints)
    run.expect("the other model got the block", lambda: "fold 1" in away[-1].block_topics and not away[-1].checkpoints)


def copilot_bills_only_prompts(run: Run) -> None:
    """Copilot charges for each request that is sent as the user's."""
    turns = [run.turn(long_task(run))]
    run.foldline("auto", "threshold", "13000")
    turns += [run.turn(run.steps(4, text_chars=5000)), run.turn(run.steps(1))]
    initiators = [[request.headers["x-initiator"] for request in requests] for requests in turns]
    run.expect("a fold came between two steps", lambda: asks(turns[0][1:]))
    run.expect("one request a turn was the user's", lambda: all(turn.count("user") <= 1 for turn in initiators))
